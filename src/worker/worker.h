/*
 * worker.h
 *		What the other modules may ask of the background workers.
 */
#ifndef MM_WORKER_H
#define MM_WORKER_H

/*
 * Work that may wait minutes on the network.  It gets a process of its own, at
 * most one in each database, so that it never delays a refresh.
 */
typedef struct Sender
{
	/* Asked about once a second, in a transaction.  Read-only and cheap. */
	bool (*is_due)(void);

	/*
	 * Called outside any transaction.  It records its own failures and backs
	 * off, through is_due.  The process may be terminated at any moment.
	 */
	void (*send)(void);
} Sender;

extern void mm_worker_init(void);

/* Call it from _PG_init. */
extern void mm_worker_register_sender(const Sender *sender);

/* Has a worker look at this database as soon as the transaction commits. */
extern void mm_worker_wake_at_commit(void);

#endif

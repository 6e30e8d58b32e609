/*
 * install.h
 *		Starting, repairing and widening the capture of tables.
 */
#ifndef MM_INSTALL_H
#define MM_INSTALL_H

#include "catalog/logs.h"

/*
 * Takes a list of Logs, of which it reads the table and the columns to add.  The
 * work may be committed at once, whatever becomes of the caller's transaction.
 */
extern void mm_capture_install(List *wanted);

/* Stores a log, and has writers notice.  The caller holds CAPTURE_LOCK. */
extern void mm_capture_publish(const Log *log);

/* Positive, and with all but certainty unlike any other. */
extern int64 mm_random_id(void);

#endif

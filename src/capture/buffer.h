/*
 * buffer.h
 *		The changes that this transaction has yet to write to their logs.
 */
#ifndef MM_BUFFER_H
#define MM_BUFFER_H

#include "capture/payload.h"

/* The row count of a batch which says that its log cannot be trusted. */
#define RESET_BATCH 0

extern void mm_buffer_init(void);

/* Layouts of one log that have the same serial number must be equal. */
extern void mm_buffer_row(int64 log, const Layout *layout, uint64 serial,
						  const LoggedRow *row);
extern void mm_buffer_reset(int64 log);

#endif

/*
 * delivery.h
 *		Keeping the destinations of feeds up to date.
 */
#ifndef MM_DELIVERY_H
#define MM_DELIVERY_H

#include "datatype/timestamp.h"

/*
 * Each in a transaction of its own, so that no refresh depends on its success.  Returns
 * when one is to be tried again, or infinity.
 */
extern TimestampTz mm_deliver_due_feeds(void);

#endif

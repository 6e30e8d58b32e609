/*
 * launcher.h
 *		The process that shares the pool of workers among the databases.
 */
#ifndef MM_LAUNCHER_H
#define MM_LAUNCHER_H

extern void mm_launcher_register(void);

#endif

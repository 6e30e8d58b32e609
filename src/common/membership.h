/*
 * membership.h
 *		Whether the caller may act for the role that a definition names.
 */
#ifndef MM_MEMBERSHIP_H
#define MM_MEMBERSHIP_H

/* For a role that has been dropped, only a superuser may. */
extern bool mm_acts_for(const char *role);

#endif

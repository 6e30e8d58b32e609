/*
 * digest.h
 *		SHA-256 in hexadecimal.
 */
#ifndef MM_DIGEST_H
#define MM_DIGEST_H

/* The first "digits" (at most 64) of the digest of a string. */
extern char *mm_digest(const char *input, int digits);

#endif

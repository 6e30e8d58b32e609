/*
 * http.h
 *		One HTTPS request.
 */
#ifndef MM_HTTP_H
#define MM_HTTP_H

#include "nodes/pg_list.h"

/* After decompression.  By default a part of a result can have 160 MB. */
#define HTTP_MAX_BODY (192 * 1024 * 1024)

typedef struct HttpRequest
{
	const char *url;
	const char *ca_file; /* NULL for the system's authorities */
	List *headers;		 /* char *, "Name: value" */
	const char *body;	 /* NULL for GET, else POST */
	long timeout_ms;

	/* So long may it go on after a cancel, which is still pending if it then ends. */
	long grace_ms;
} HttpRequest;

typedef struct HttpResponse
{
	int status; /* zero unless a whole response arrived */
	char *body; /* any bytes, followed by a zero */
	size_t length;
	long retry_after_ms;

	/* With no status: why, and whether the same request would only fail again. */
	char *error;
	bool hopeless;
} HttpResponse;

/* Reports failures in the response.  Interrupts are served within 50 ms. */
extern HttpResponse mm_http(const HttpRequest *request);

#endif

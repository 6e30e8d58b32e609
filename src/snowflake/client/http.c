/*
 * http.c
 *		One HTTPS request through libcurl, from inside a backend.
 *
 * Certificates and host names are always verified, and redirects are not
 * followed.  Nothing raises an error from inside libcurl.
 *
 * Connections are not reused.  When a reused one breaks, libcurl repeats the
 * request by itself, and only the caller knows how to repeat one safely.
 */
#include "postgres.h"

#include <signal.h>

#include <curl/curl.h>

#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/lists.h"
#include "snowflake/client/http.h"

#define INTERRUPT_CHECK_MS 50
#define CONNECT_TIMEOUT_MS 15000L

typedef struct Transfer
{
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	char *body; /* from malloc, which does not raise errors */
	size_t length;
	size_t capacity;
	bool too_large;
	char error[CURL_ERROR_SIZE];
} Transfer;

static void
report_setup_failure(const char *reason)
{
	ereport(ERROR,
			(errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not use libcurl: %s", reason)));
}

static void
check(CURLcode code)
{
	if (code != CURLE_OK)
		report_setup_failure(curl_easy_strerror(code));
}

static void
check_multi(CURLMcode code)
{
	if (code != CURLM_OK)
		report_setup_failure(curl_multi_strerror(code));
}

/* Taking less than was offered ends the transfer. */
static size_t
receive(char *bytes, size_t size, size_t count, void *arg)
{
	Transfer *transfer = arg;
	size_t needed = transfer->length + count;

	transfer->too_large = needed > HTTP_MAX_BODY;
	if (transfer->too_large || count == 0)
		return 0;
	if (needed > transfer->capacity)
	{
		char *larger = realloc(transfer->body, needed * 2);

		if (larger == NULL)
			return 0;
		transfer->body = larger;
		transfer->capacity = needed * 2;
	}
	memcpy(transfer->body + transfer->length, bytes, count);
	transfer->length = needed;
	return count;
}

static void
add_header(Transfer *transfer, const char *header)
{
	struct curl_slist *headers = curl_slist_append(transfer->headers, header);

	if (headers == NULL)
		check(CURLE_OUT_OF_MEMORY);
	transfer->headers = headers;
}

/* A proxy named in the environment would take these for its own. */
static bool
is_loopback(const char *url)
{
	CURLU *parts = curl_url();
	char *host = NULL;
	bool loopback = parts != NULL &&
					curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
					curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
					(strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ||
					 strcmp(host, "[::1]") == 0);

	curl_free(host);
	curl_url_cleanup(parts);
	return loopback;
}

static void
configure(Transfer *transfer, const HttpRequest *request)
{
	CURL *easy = transfer->easy;

	foreach_item(char, header, request->headers)
		add_header(transfer, header);
	add_header(transfer, "Expect:");

	check(curl_easy_setopt(easy, CURLOPT_URL, request->url));
	check(curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers));
	check(curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip"));
	if (is_loopback(request->url))
		(void) curl_easy_setopt(easy, CURLOPT_PROXY, "");
	if (request->body != NULL)
		check(curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body));

	check(curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 1L));
	check(curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L));
	check(curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2));
	if (request->ca_file != NULL)
	{
		check(curl_easy_setopt(easy, CURLOPT_CAINFO, request->ca_file));
		(void) curl_easy_setopt(easy, CURLOPT_CAPATH, NULL); /* if it has one at all */
	}

	check(curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L));
	check(curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, request->timeout_ms));
	check(curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
						   Min(request->timeout_ms, CONNECT_TIMEOUT_MS)));
#if LIBCURL_VERSION_NUM >= 0x075700
	/* An interrupt need not wait for a name server that does not answer. */
	(void) curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif

	check(curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive));
	check(curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer));
	check(curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error));
}

/*
 * Whether there is more to do.  libcurl resolves names in a thread, which
 * inherits the signal mask and must not run the backend's handlers.
 */
static bool
advance(Transfer *transfer)
{
	sigset_t previous;
	CURLMcode code;
	int running;

	sigprocmask(SIG_SETMASK, &BlockSig, &previous);
	code = curl_multi_perform(transfer->multi, &running);
	sigprocmask(SIG_SETMASK, &previous, NULL);
	check_multi(code);
	return running > 0;
}

static bool
is_within_grace(TimestampTz *cancelled_at, long grace_ms)
{
	if (!QueryCancelPending || ProcDiePending)
		return false;
	if (*cancelled_at == 0)
		*cancelled_at = GetCurrentTimestamp();
	return !TimestampDifferenceExceeds(*cancelled_at, GetCurrentTimestamp(), grace_ms);
}

static CURLcode
perform(Transfer *transfer, long grace_ms)
{
	TimestampTz cancelled_at = 0;
	const CURLMsg *message;
	int remaining;

	check_multi(curl_multi_add_handle(transfer->multi, transfer->easy));
	while (advance(transfer))
	{
		pgstat_report_wait_start(PG_WAIT_EXTENSION);
		check_multi(curl_multi_poll(transfer->multi, NULL, 0, INTERRUPT_CHECK_MS, NULL));
		pgstat_report_wait_end();
		if (IsUnderPostmaster && !PostmasterIsAlive())
			proc_exit(1);
		if (!is_within_grace(&cancelled_at, grace_ms))
			CHECK_FOR_INTERRUPTS();
	}
	message = curl_multi_info_read(transfer->multi, &remaining);
	return message ? message->data.result : CURLE_GOT_NOTHING;
}

static void
describe_failure(const Transfer *transfer, CURLcode code, HttpResponse *response)
{
	response->hopeless = transfer->too_large || code == CURLE_PEER_FAILED_VERIFICATION ||
						 code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT;
	if (transfer->too_large)
		response->error =
			psprintf("the reply is too large: over %d MB", HTTP_MAX_BODY / 1024 / 1024);
	else
		response->error =
			pstrdup(transfer->error[0] ? transfer->error : curl_easy_strerror(code));

	/* It can quote the peer's bytes, which are in no known encoding. */
	for (char *c = response->error; *c != '\0'; c++)
	{
		if (IS_HIGHBIT_SET(*c))
			*c = '?';
	}
}

static void
exchange(Transfer *transfer, const HttpRequest *request, HttpResponse *response)
{
	curl_off_t retry_after = 0;
	long status = 0;
	CURLcode code;

	transfer->multi = curl_multi_init();
	transfer->easy = curl_easy_init();
	if (transfer->multi == NULL || transfer->easy == NULL)
		check(CURLE_OUT_OF_MEMORY);
	configure(transfer, request);

	code = perform(transfer, request->grace_ms);
	(void) curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	(void) curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after);
	if (code != CURLE_OK || status == 0)
	{
		describe_failure(transfer, code ? code : CURLE_GOT_NOTHING, response);
		return;
	}
	response->status = status;
	response->retry_after_ms = Max(Min(retry_after, 3600), 0) * 1000;
	response->length = transfer->length;
	response->body = palloc0(transfer->length + 1);
	if (transfer->length > 0)
		memcpy(response->body, transfer->body, transfer->length);
}

static void
release(Transfer *transfer)
{
	if (transfer->multi != NULL && transfer->easy != NULL)
		curl_multi_remove_handle(transfer->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	curl_multi_cleanup(transfer->multi);
	curl_slist_free_all(transfer->headers);
	free(transfer->body);
	pfree(transfer);
}

HttpResponse
mm_http(const HttpRequest *request)
{
	static bool initialized = false;
	Transfer *transfer = palloc0(sizeof(Transfer));
	HttpResponse response = {0};

	if (!initialized)
		check(curl_global_init(CURL_GLOBAL_DEFAULT));
	initialized = true;

	PG_TRY();
	{
		exchange(transfer, request, &response);
	}
	PG_FINALLY();
	{
		release(transfer);
	}
	PG_END_TRY();
	return response;
}

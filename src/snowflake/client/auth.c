/*
 * auth.c
 *		Key-pair authentication: an RS256 JSON Web Token, through OpenSSL.
 *
 * Every request gets a token of its own, because Snowflake may refuse one that
 * is over a minute old.  OpenSSL's error queue is left empty: the server's own
 * TLS code reads it too.
 */
#include "postgres.h"

#include <time.h>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"
#include "utils/json.h"

#include "snowflake/client/auth.h"

#define MIN_KEY_BITS 2048

/* Leaves room for a clock that is some minutes behind Snowflake's. */
#define TOKEN_LIFETIME_SECONDS 600

static char *
base64(const unsigned char *bytes, size_t length)
{
	unsigned char *encoded = palloc((length + 2) / 3 * 4 + 1);

	EVP_EncodeBlock(encoded, bytes, length);
	return (char *) encoded;
}

static char *
base64url(const void *bytes, size_t length)
{
	char *encoded = base64(bytes, length);

	encoded[strcspn(encoded, "=")] = '\0';
	for (char *c = encoded; *c != '\0'; c++)
		*c = *c == '+' ? '-' : *c == '/' ? '_' : *c;
	return encoded;
}

/* Without a callback, OpenSSL would ask at the server's terminal. */
static int
give_passphrase(char *buffer, int size, int writing, void *passphrase)
{
	if (passphrase == NULL || strlcpy(buffer, passphrase, size) >= size)
		return -1;
	return strlen(buffer);
}

static EVP_PKEY *
read_key(const Account *account)
{
	BIO *pem = BIO_new_mem_buf(account->private_key, -1);
	EVP_PKEY *key =
		pem ? PEM_read_bio_PrivateKey(pem, NULL, give_passphrase, account->passphrase)
			: NULL;

	BIO_free(pem);
	ERR_clear_error();
	if (key == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
			 errmsg("could not read the private key for target \"%s\"", account->target),
			 errhint(
				 "Option \"private_key\" takes the text of a PEM file, and an encrypted one needs the right \"passphrase\".")));
	return key;
}

static void
report_openssl_failure(const Account *account)
{
	const char *reason = ERR_reason_error_string(ERR_get_error());

	ereport(ERROR, (errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
					errmsg("could not sign a token for target \"%s\": %s",
						   account->target, reason ? reason : "unknown error")));
}

static char *
fingerprint(const Account *account, EVP_PKEY *key)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	unsigned char *der = NULL;
	int length = i2d_PUBKEY(key, &der);
	bool done = length > 0 && EVP_Digest(der, length, digest, NULL, EVP_sha256(), NULL);

	OPENSSL_free(der);
	if (!done)
		report_openssl_failure(account);
	return base64(digest, sizeof(digest));
}

/* ACCOUNT.USER, where the account has lost its region and cloud. */
static char *
subject(const Account *account)
{
	char *name = asc_toupper(account->identifier, strlen(account->identifier));

	name[strcspn(name, strstr(name, ".GLOBAL") ? "-." : ".")] = '\0';
	return psprintf("%s.%s", name, asc_toupper(account->user, strlen(account->user)));
}

static char *
claims(const Account *account, EVP_PKEY *key)
{
	const char *who = subject(account);
	long long now = time(NULL);
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoString(&json, "{\"iss\":");
	escape_json(&json, psprintf("%s.SHA256:%s", who, fingerprint(account, key)));
	appendStringInfoString(&json, ",\"sub\":");
	escape_json(&json, who);
	appendStringInfo(&json, ",\"iat\":%lld,\"exp\":%lld}", now,
					 now + TOKEN_LIFETIME_SECONDS);
	return pg_server_to_any(json.data, json.len, PG_UTF8);
}

static char *
signature(const Account *account, EVP_PKEY *key, const char *message)
{
	size_t length = EVP_PKEY_size(key);
	unsigned char *bytes = palloc(length);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool done = context != NULL &&
				EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
				EVP_DigestSign(context, bytes, &length, (const unsigned char *) message,
							   strlen(message)) == 1;

	EVP_MD_CTX_free(context);
	if (!done)
		report_openssl_failure(account);
	return base64url(bytes, length);
}

static char *
signed_token(const Account *account, EVP_PKEY *key)
{
	static const char header[] = "{\"alg\":\"RS256\",\"typ\":\"JWT\"}";
	const char *payload;
	const char *message;

	if (EVP_PKEY_base_id(key) != EVP_PKEY_RSA || EVP_PKEY_bits(key) < MIN_KEY_BITS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				 errmsg("cannot use the private key for target \"%s\"", account->target),
				 errdetail("Snowflake requires an RSA key of at least %d bits.",
						   MIN_KEY_BITS)));
	payload = claims(account, key);
	message = psprintf("%s.%s", base64url(header, strlen(header)),
					   base64url(payload, strlen(payload)));
	return psprintf("%s.%s", message, signature(account, key, message));
}

char *
mm_bearer_token(const Account *account)
{
	EVP_PKEY *key;
	char *volatile token = NULL;

	if (account->token != NULL)
		return account->token;

	key = read_key(account);
	PG_TRY();
	{
		token = signed_token(account, key);
	}
	PG_FINALLY();
	{
		EVP_PKEY_free(key);
		ERR_clear_error();
	}
	PG_END_TRY();
	return token;
}

/*
 * summary.c
 *		What a refresh leaves of its binding, for the next to compare with its own.
 *
 * As text, it is the digest, the marks, the choices, and "filled" if the stages
 * are, with a slash after each.
 */
#include "postgres.h"

#include "refresh/binding/summary.h"

Summary
mm_summary_of(const Binding *binding, bool stages_filled)
{
	if (binding->digest == NULL)
		return (Summary){"", "", "", false};
	return (Summary){pstrdup(binding->digest), pstrdup(binding->marks),
					 pstrdup(binding->program ? binding->program->choices : ""),
					 stages_filled};
}

char *
mm_summary_write(const Summary *summary)
{
	return psprintf("%s/%s/%s/%s/", summary->digest, summary->marks, summary->choices,
					summary->stages_filled ? "filled" : "");
}

static char *
next_field(const char **text)
{
	char *field = pnstrdup(*text, strcspn(*text, "/"));

	*text += strlen(field);
	*text += **text == '/';
	return field;
}

Summary
mm_summary_read(const Version *version)
{
	const char *text = version->binding ? version->binding : "";
	Summary summary;

	summary.digest = next_field(&text);
	summary.marks = next_field(&text);
	summary.choices = next_field(&text);
	summary.stages_filled = *next_field(&text) != '\0';
	return summary;
}

bool
mm_summary_has_digest(const Summary *summary, const Binding *binding)
{
	return binding->digest != NULL && strcmp(binding->digest, summary->digest) == 0;
}

bool
mm_summary_matches(const Summary *summary, const Binding *binding)
{
	return mm_summary_has_digest(summary, binding) &&
		   strcmp(binding->marks, summary->marks) == 0;
}

/*
 * summary.c
 *		What a refresh leaves of its binding, for the next to compare with its own.
 *
 * As text, it is the digest, the marks, the choices, "filled" if the stages are,
 * and the experience, with a slash after each.
 */
#include "postgres.h"

#include <math.h>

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
	const Experience *known = &summary->experience;

	return psprintf("%s/%s/%s/%s/%.0f %.0f " INT64_FORMAT " %d %d/", summary->digest,
					summary->marks, summary->choices,
					summary->stages_filled ? "filled" : "", ceil(known->full_cost),
					known->full_rows, known->overran_at, known->overruns, known->passes);
}

static char *
next_field(const char **text)
{
	char *field = pnstrdup(*text, strcspn(*text, "/"));

	*text += strlen(field);
	*text += **text == '/';
	return field;
}

/* A number that is missing reads as zero. */
static Experience
read_experience(char *text)
{
	Experience known;

	known.full_cost = (double) strtoi64(text, &text, 10);
	known.full_rows = (double) strtoi64(text, &text, 10);
	known.overran_at = strtoi64(text, &text, 10);
	known.overruns = (int) strtol(text, &text, 10);
	known.passes = (int) strtol(text, &text, 10);
	return known;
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
	summary.experience = read_experience(next_field(&text));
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

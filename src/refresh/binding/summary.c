/*
 * summary.c
 *		What a refresh leaves of its binding, for the next to compare with its own.
 *
 * As text, it is the digest, the marks, the choices, and "filled" if the stages
 * are, with a slash after each.
 */
#include "postgres.h"

#include "refresh/binding/summary.h"

Imprint
mm_imprint_of(const Binding *binding, bool stages_filled)
{
	if (binding->digest == NULL)
		return (Imprint){"", "", "", false};
	return (Imprint){pstrdup(binding->digest), pstrdup(binding->marks),
					 pstrdup(binding->program ? binding->program->choices : ""),
					 stages_filled};
}

char *
mm_imprint_write(const Imprint *imprint)
{
	return psprintf("%s/%s/%s/%s/", imprint->digest, imprint->marks, imprint->choices,
					imprint->stages_filled ? "filled" : "");
}

static char *
next_field(const char **text)
{
	char *field = pnstrdup(*text, strcspn(*text, "/"));

	*text += strlen(field);
	*text += **text == '/';
	return field;
}

Imprint
mm_imprint_read(const Version *version)
{
	const char *text = version->binding ? version->binding : "";
	Imprint imprint;

	imprint.digest = next_field(&text);
	imprint.marks = next_field(&text);
	imprint.choices = next_field(&text);
	imprint.stages_filled = *next_field(&text) != '\0';
	return imprint;
}

bool
mm_imprint_has_digest(const Imprint *imprint, const Binding *binding)
{
	return binding->digest != NULL && strcmp(binding->digest, imprint->digest) == 0;
}

bool
mm_imprint_matches(const Imprint *imprint, const Binding *binding)
{
	return mm_imprint_has_digest(imprint, binding) &&
		   strcmp(binding->marks, imprint->marks) == 0;
}

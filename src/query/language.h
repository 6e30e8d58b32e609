/*
 * language.h
 *		Signing the text search configurations, dictionaries and collations of a query.
 */
#ifndef MM_LANGUAGE_H
#define MM_LANGUAGE_H

#include "query/survey.h"

/* For a survey whose views have been inlined. */
extern void mm_sign_language(Survey *survey);

#endif

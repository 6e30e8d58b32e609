/*
 * reader.h
 *		Reading a model file.
 */
#ifndef MM_READER_H
#define MM_READER_H

#include "model/definition.h"
#include "model/text/blame.h"

/* The text without a byte order mark, and with line feeds alone between lines. */
extern char *mm_file_text(const char *contents);

/*
 * Cuts what mm_file_text returned into fields, for mm_definition_check.  Run it
 * under mm_blame, which it keeps informed.
 */
extern Definition *mm_definition_read(char *text, Blame *blame);

/* Likewise the AUDITs of a file that holds nothing else; NIL for any other file. */
extern List *mm_audit_file_read(char *text, Blame *blame);

#endif

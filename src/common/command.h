/*
 * command.h
 *		Running a generated statement that returns nothing.
 */
#ifndef MM_COMMAND_H
#define MM_COMMAND_H

/* Both take a format, whose arguments the caller has quoted. */
extern void mm_command(const char *format, ...) pg_attribute_printf(1, 2);
extern void mm_command_as_extension_owner(const char *format, ...)
	pg_attribute_printf(1, 2);

/* The quoted, schema-qualified name of an existing relation. */
extern char *mm_relation_name(Oid relid);

#endif

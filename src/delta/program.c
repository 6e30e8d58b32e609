/*
 * program.c
 *		Compiling a query into stages.
 */
#include "postgres.h"

#include "delta/program.h"

Program *
mm_program_compile(const Survey *survey, List *columns, const char *choices)
{
	Program *program = palloc0(sizeof(Program));

	program->refusal = survey->refusal ? survey->refusal : "no rule covers it";
	return program;
}

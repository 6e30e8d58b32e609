/*
 * call.h
 *		The arguments and results of functions that SQL calls.
 */
#ifndef MM_CALL_H
#define MM_CALL_H

#include "fmgr.h"

#include "common/argument.h"

/*
 * If the argument is null, the first returns NULL and the second refuses by its name.
 * A function of an earlier release lacks the last arguments, which count as null.
 */
extern char *mm_optional_text(FunctionCallInfo fcinfo, int number);
extern char *mm_required_text(FunctionCallInfo fcinfo, int number, const char *name);

/* False if it is null, or lacking. */
extern bool mm_optional_bool(FunctionCallInfo fcinfo, int number);

/* The same refusal, for an argument of any type. */
extern void mm_require_argument(FunctionCallInfo fcinfo, int number, const char *name);

/* Adds a row, made with mm_arg_text and its kin, after InitMaterializedSRF. */
#define mm_return_row(fcinfo, ...)                                                       \
	mm_return_row_array(fcinfo, (Argument[]){__VA_ARGS__},                               \
						lengthof(((Argument[]){__VA_ARGS__})))

extern void mm_return_row_array(FunctionCallInfo fcinfo, const Argument *columns,
								int count);

#endif

/*
 * audits.h
 *		A model's blocking audits, as queries for Snowflake.
 */
#ifndef MM_SNOWFLAKE_AUDITS_H
#define MM_SNOWFLAKE_AUDITS_H

#include "snowflake/lineup.h"

typedef struct RemoteAudit
{
	const Model *model;
	const char *name;
	const char *query; /* counts the offending rows */
	List *reads;	   /* the quoted names of the models' tables and views */
} RemoteAudit;

/* Each reads the tables of the lineup.  Refuses one that cannot be sent. */
extern List *mm_remote_audits(const Lineup *lineup, const Model *model);

#endif

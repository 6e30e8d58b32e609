\echo Use "ALTER EXTENSION managed_models UPDATE" to load this file. \quit

\ir code/library.sql

-- What tables/ has gained since 0.1.0, and the code that cannot be replaced in place.

\ir code.sql

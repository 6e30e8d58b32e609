-- Snowflake's functions and operators, where they differ from PostgreSQL's.  VARIANT and ARRAY are jsonb.
CREATE SCHEMA snow;

-- A quotient has six more places than its dividend; it and a product have at most twelve, unless an input has more.
CREATE FUNCTION snow.divide(a numeric, b numeric) RETURNS numeric
RETURN round(round(a, 40) / b, greatest(scale(a), least(scale(a) + 6, 12)));
CREATE FUNCTION snow.divide(a int, b int) RETURNS numeric RETURN snow.divide(a::numeric, b::numeric);
CREATE FUNCTION snow.divide(a bigint, b int) RETURNS numeric RETURN snow.divide(a::numeric, b::numeric);
CREATE FUNCTION snow.divide(a bigint, b bigint) RETURNS numeric RETURN snow.divide(a::numeric, b::numeric);
CREATE FUNCTION snow.multiply(a numeric, b numeric) RETURNS numeric
RETURN round(a * b, least(scale(a) + scale(b), greatest(scale(a), scale(b), 12)));
CREATE OPERATOR snow./ (function = snow.divide, leftarg = numeric, rightarg = numeric);
CREATE OPERATOR snow./ (function = snow.divide, leftarg = int, rightarg = int);
CREATE OPERATOR snow./ (function = snow.divide, leftarg = bigint, rightarg = int);
CREATE OPERATOR snow./ (function = snow.divide, leftarg = bigint, rightarg = bigint);
CREATE OPERATOR snow.* (function = snow.multiply, leftarg = numeric, rightarg = numeric);

CREATE FUNCTION snow.avg_step(s numeric[], x numeric) RETURNS numeric[] STRICT RETURN ARRAY[s[1] + x, s[2] + 1];
CREATE FUNCTION snow.avg_end(s numeric[]) RETURNS numeric RETURN snow.divide(s[1], nullif(s[2], 0));
CREATE AGGREGATE snow.avg(numeric) (sfunc = snow.avg_step, stype = numeric[], finalfunc = snow.avg_end, initcond = '{0,0}');
CREATE AGGREGATE snow.avg(float8) (sfunc = float8_accum, stype = float8[], finalfunc = float8_avg, initcond = '{0,0,0}');

CREATE FUNCTION snow.round(x float8) RETURNS float8 RETURN round(x::numeric);
CREATE FUNCTION snow.round(x numeric, places int = 0) RETURNS numeric RETURN round(x, places);
CREATE FUNCTION snow.log(base float8, x float8) RETURNS float8 RETURN ln(x) / ln(base);

-- These give NULL for any NULL.
CREATE FUNCTION snow.greatest(a anycompatible, b anycompatible) RETURNS anycompatible STRICT LANGUAGE sql
AS 'SELECT CASE WHEN a > b THEN a WHEN a <= b THEN b END';
CREATE FUNCTION snow.least(a anycompatible, b anycompatible) RETURNS anycompatible STRICT LANGUAGE sql
AS 'SELECT CASE WHEN a < b THEN a WHEN a >= b THEN b END';
CREATE FUNCTION snow.concat(VARIADIC parts text[]) RETURNS text
RETURN CASE WHEN array_position(parts, NULL) IS NULL THEN array_to_string(parts, '') END;

CREATE FUNCTION snow.substr(s text, start int, n int = 1000000) RETURNS text STRICT
RETURN substr(s, CASE WHEN start < 0 THEN length(s) + start + 1 ELSE greatest(start, 1) END, greatest(n, 0));
CREATE FUNCTION snow.left(s text, n int) RETURNS text STRICT RETURN left(s, greatest(n, 0));
CREATE FUNCTION snow.right(s text, n int) RETURNS text STRICT RETURN right(s, greatest(n, 0));
CREATE FUNCTION snow.charindex(part text, s text) RETURNS int RETURN strpos(s, part);
CREATE FUNCTION snow.initcap(s text, delimiters text = ' !?@"^#$&~_,.:;+-*%/|\[](){}<>') RETURNS text STRICT RETURN (
    SELECT coalesce(string_agg(CASE WHEN strpos(delimiters, substr(s, n - 1, 1)) > 0 THEN upper(substr(s, n, 1))
                                    ELSE lower(substr(s, n, 1)) END, '' ORDER BY n), '')
    FROM generate_series(1, length(s)) AS n);
CREATE FUNCTION snow.regexp_like(s text, p text, flags text = '') RETURNS boolean
RETURN regexp_like(s, '^(?:' || p || ')$', 'p' || flags);
CREATE FUNCTION snow.regexp_replace(s text, p text, r text, start int = 1, nth int = 0, flags text = '') RETURNS text
RETURN regexp_replace(s, p, replace(r, '\0', '\&'), start, nth, 'p' || flags);
CREATE FUNCTION snow.regexp_substr(s text, p text, start int, nth int, flags text, part int = 0) RETURNS text
RETURN regexp_substr(s, p, start, nth, 'p' || replace(flags, 'e', ''), part);

-- With no rows, these two give '' and [].
CREATE FUNCTION snow.listagg_step(s text, x text, separator text) RETURNS text RETURN
CASE WHEN x IS NULL THEN s ELSE coalesce(s || separator, '') || x END;
CREATE FUNCTION snow.listagg_end(s text) RETURNS text RETURN coalesce(s, '');
CREATE AGGREGATE snow.listagg(text, text) (sfunc = snow.listagg_step, stype = text, finalfunc = snow.listagg_end);
CREATE FUNCTION snow.array_step(s jsonb, x jsonb) RETURNS jsonb STRICT RETURN s || jsonb_build_array(x);
CREATE AGGREGATE snow.array_agg(jsonb) (sfunc = snow.array_step, stype = jsonb, initcond = '[]');

-- It skips JSON's null too.
CREATE FUNCTION snow.count_step(n bigint, x anyelement) RETURNS bigint STRICT LANGUAGE sql
AS $$ SELECT n + (to_jsonb(x) <> 'null')::int $$;
CREATE AGGREGATE snow.count(anyelement) (sfunc = snow.count_step, stype = bigint, initcond = '0');

CREATE FUNCTION snow.as_array(v jsonb) RETURNS jsonb RETURN CASE jsonb_typeof(v) WHEN 'array' THEN v END;
CREATE FUNCTION snow.array_generate_range(start int, stop int) RETURNS jsonb
RETURN to_jsonb(ARRAY(SELECT generate_series(start, stop - 1)));
CREATE FUNCTION snow.parse_json(s text) RETURNS jsonb RETURN s::jsonb;
CREATE FUNCTION snow.get(v jsonb, key text) RETURNS jsonb RETURN v -> key;
CREATE FUNCTION snow.get(v jsonb, n int) RETURNS jsonb
RETURN CASE WHEN n < 0 THEN n::text::jsonb WHEN jsonb_typeof(v) = 'array' THEN v -> n END;
CREATE FUNCTION snow.get(v anyarray, n int) RETURNS jsonb LANGUAGE sql AS 'SELECT snow.get(to_jsonb(v), n)';
-- A cast always follows, so this may as well return text.
CREATE FUNCTION snow.strip_null_value(v jsonb) RETURNS text RETURN v #>> '{}';
CREATE FUNCTION snow.typeof(v jsonb) RETURNS text
RETURN CASE jsonb_typeof(v) WHEN 'string' THEN 'VARCHAR' WHEN 'null' THEN 'NULL_VALUE' WHEN 'number' THEN 'DECIMAL'
                            ELSE upper(jsonb_typeof(v)) END;
CREATE FUNCTION snow.array_size(v anyelement) RETURNS int LANGUAGE sql
AS $$ SELECT CASE jsonb_typeof(to_jsonb(v)) WHEN 'array' THEN jsonb_array_length(to_jsonb(v)) END $$;
CREATE FUNCTION snow.array_compact(v anyelement) RETURNS jsonb LANGUAGE sql
AS $$ SELECT jsonb_path_query_array(to_jsonb(v), '$[*] ? (@ != null)') $$;
CREATE FUNCTION snow.array_contains(x jsonb, v anyelement) RETURNS boolean LANGUAGE sql AS 'SELECT to_jsonb(v) @> x';
CREATE FUNCTION snow.array_construct_compact(VARIADIC parts text[]) RETURNS jsonb
RETURN to_jsonb(array_remove(parts, NULL));
CREATE FUNCTION snow.array_to_string(v jsonb, separator text) RETURNS text STRICT
RETURN array_to_string(ARRAY(SELECT jsonb_array_elements_text(v)), separator, '');
CREATE FUNCTION snow.split(s text, separator text) RETURNS jsonb STRICT
RETURN CASE s WHEN '' THEN '[""]' ELSE to_jsonb(string_to_array(s, separator)) END;
CREATE FUNCTION snow.flatten(v jsonb, mode text) RETURNS TABLE (key text, index bigint, value jsonb) LANGUAGE sql AS $$
    SELECT NULL, n - 1, e FROM jsonb_array_elements(CASE mode WHEN 'ARRAY' THEN v END) WITH ORDINALITY AS a (e, n)
    UNION ALL SELECT k, NULL, e FROM jsonb_each(CASE mode WHEN 'OBJECT' THEN v END) AS o (k, e) $$;

-- Given a TIMESTAMP_LTZ, all but CONVERT_TIMEZONE follow the session's zone.
CREATE FUNCTION snow.convert_timezone(zone text, t timestamptz) RETURNS timestamp RETURN t AT TIME ZONE zone;
CREATE FUNCTION snow.convert_timezone(source text, target text, t timestamp) RETURNS timestamp
RETURN t AT TIME ZONE source AT TIME ZONE target;
CREATE FUNCTION snow.to_timestamp_ltz(n numeric, places int) RETURNS timestamptz
RETURN timestamptz 'epoch' + (n * 0.1 ^ places || ' seconds')::interval;
CREATE FUNCTION snow.to_timestamp_ntz(s text, format text) RETURNS timestamp RETURN to_timestamp(s, format)::timestamp;
CREATE FUNCTION snow.to_timestamp_ntz(n numeric, places int) RETURNS timestamp
RETURN snow.to_timestamp_ltz(n, places) AT TIME ZONE 'UTC';
CREATE FUNCTION snow.last_day(t timestamp) RETURNS date RETURN (date_trunc('month', t) + '1 month -1 day')::date;
CREATE FUNCTION snow.date_part(part text, t anyelement) RETURNS bigint LANGUAGE sql AS $$
    SELECT CASE part WHEN 'epoch_microsecond' THEN round(extract(epoch FROM t) * 1000000)
                     WHEN 'nanosecond' THEN mod(extract(microsecond FROM t), 1000000) * 1000
                     ELSE floor(pg_catalog.date_part(part, t))::numeric END::bigint $$;
CREATE FUNCTION snow.date_trunc(part text, t anyelement) RETURNS anyelement LANGUAGE plpgsql AS $$
BEGIN
    ASSERT part <> 'week', 'week follows WEEK_START';
    RETURN pg_catalog.date_trunc(replace(part, '_iso', ''), t);
END $$;
CREATE FUNCTION snow.dateadd(part text, n numeric, t anyelement) RETURNS anyelement LANGUAGE plpgsql
AS $$ BEGIN RETURN t + (n || ' ' || part)::interval; END $$;
CREATE FUNCTION snow.datediff(part text, a date, b date) RETURNS int RETURN CASE part WHEN 'day' THEN b - a END;
CREATE FUNCTION snow.datediff(part text, a anyelement, b anyelement) RETURNS bigint LANGUAGE sql
AS $$ SELECT CASE part WHEN 'microsecond' THEN extract(epoch FROM b - a) * 1000000
                       WHEN 'month' THEN (extract(year FROM b) - extract(year FROM a)) * 12
                                         + extract(month FROM b) - extract(month FROM a) END::bigint $$;
CREATE FUNCTION snow.weekiso(t timestamp) RETURNS int RETURN extract(week FROM t);
CREATE FUNCTION snow.dayofweekiso(t timestamp) RETURNS int RETURN extract(isodow FROM t);
CREATE FUNCTION snow.dayofyear(t timestamp) RETURNS int RETURN extract(doy FROM t);
CREATE FUNCTION snow.yearofweekiso(t timestamp) RETURNS int RETURN extract(isoyear FROM t);
CREATE FUNCTION snow.to_char(t timestamp, format text) RETURNS text STRICT RETURN (
    SELECT string_agg(to_char(t, CASE m[1] WHEN 'MMMM' THEN 'FMMonth' WHEN 'MON' THEN 'Mon' WHEN 'DY' THEN 'Dy'
                                           WHEN 'HH' THEN 'HH24' WHEN 'FF3' THEN 'MS' WHEN 'FF6' THEN 'US'
                                           ELSE m[1] END), '')
    FROM regexp_matches(format, 'YYYY|YY|MMMM|MON|MM|DD|DY|HH24|HH12|HH|MI|SS|FF3|FF6|AM|"[^"]*"|.', 'g') AS m);

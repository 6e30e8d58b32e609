{% macro literal(text) -%}
  E'{{ text | replace('\\', '\\\\') | replace("'", "''") }}'
{%- endmacro %}

{% macro array(texts) -%}
  ARRAY[{% for text in texts %}{{ managed_models.literal(text) }}{{ ', ' if not loop.last }}{% endfor %}]::text[]
{%- endmacro %}

{% macro rows(sql) %}
  {% call statement('rows', fetch_result=true) %}{{ sql }}{% endcall %}
  {{ return(load_result('rows').data) }}
{% endmacro %}

{# dbt-postgres sends no BEGIN after its first COMMIT, and with autocommit maybe neither.  A spare one is harmless. #}
{% macro begin() %}
  {% call statement('begin') %}BEGIN{% endcall %}
{% endmacro %}

{% macro commit() %}
  {% call statement('commit') %}COMMIT{% endcall %}
{% endmacro %}

{# dbt works in several threads.  One that took locks before its turn to deploy could deadlock. #}
{% macro take_turn() %}
  {% do managed_models.rows("SELECT pg_advisory_xact_lock(hashtext('managed_models'))::text") %}
{% endmacro %}

{# The command that a superuser has yet to run, or none. #}
{% macro missing_setup() %}
  {% set check %}
    SELECT CASE WHEN extversion IS NULL THEN 'CREATE EXTENSION managed_models'
                WHEN extversion = '0.1.0' THEN 'ALTER EXTENSION managed_models UPDATE'
                WHEN NOT has_schema_privilege(extnamespace, 'USAGE')
                    THEN format('GRANT managed_models_user TO %I', current_user) END
    FROM (SELECT) AS one LEFT JOIN pg_extension ON extname = 'managed_models'
  {% endset %}
  {{ return(managed_models.rows(check)[0][0]) }}
{% endmacro %}

{% macro require_setup() %}
  {% set command = managed_models.missing_setup() %}
  {% if command %}
    {% do exceptions.raise_compiler_error('A dynamic_table needs the extension managed_models. '
                                          ~ 'Have a superuser run this in the database: ' ~ command) %}
  {% endif %}
  {% if not managed_models.rows('SELECT preloaded FROM managed_internal.worker_state()')[0][0] %}
    {% do exceptions.warn('Dynamic tables will not refresh by themselves. '
                          ~ 'Add managed_models to shared_preload_libraries, and restart the server.') %}
  {% endif %}
{% endmacro %}

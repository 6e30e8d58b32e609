{# From a dbt model to a row of managed.models. #}

{# Tells this project's models from all others, and from its own in another target. #}
{% macro project_label() -%}
  {{ managed_models.literal('dbt ' ~ project_name ~ ' ' ~ target.schema) }}
{%- endmacro %}

{# SQL for a relation's name, as the extension writes it. #}
{% macro model_name(schema, identifier) -%}
  format('%I.%I', {{ managed_models.literal(schema) }}, {{ managed_models.literal(identifier) }})
{%- endmacro %}

{% macro parent_names(node) %}
  {% set names = [] %}
  {% for id in node.depends_on.nodes if id in graph.nodes %}
    {% set parent = graph.nodes[id] %}
    {% if parent.config.materialized == 'ephemeral' %}
      {% do names.extend(managed_models.parent_names(parent)) %}
    {% else %}
      {% do names.append(managed_models.model_name(parent.schema, parent.alias)) %}
    {% endif %}
  {% endfor %}
  {{ return(names | unique | sort) }}
{% endmacro %}

{# dbt-snowflake's keys, at the top of the config or under meta. #}
{% macro setting(key) %}
  {{ return(model.config.get(key) or model.config.meta.get(key)) }}
{% endmacro %}

{% macro properties() %}
  {% set properties = {'indexes': []} %}
  {% for key in ['target_lag', 'refresh_mode', 'initialize'] if managed_models.setting(key) %}
    {% do properties.update({key: managed_models.setting(key)}) %}
  {% endfor %}
  {% if 'target_lag' not in properties %}
    {% do exceptions.raise_compiler_error("A dynamic_table needs a target_lag. "
                                          ~ "Add to its config: target_lag='5 minutes'") %}
  {% endif %}
  {% for entry in config.get('indexes', default=[]) %}
    {% set index = adapter.parse_index(entry) %}
    {% do properties.indexes.append(('UNIQUE ' if index.unique else '')
                                    ~ ('USING ' ~ index.type ~ ' ' if index.type else '')
                                    ~ '(' ~ index.columns | join(', ') ~ ')') %}
  {% endfor %}
  {% if not properties.indexes %}
    {% do properties.pop('indexes') %}
  {% endif %}
  {{ return(properties) }}
{% endmacro %}

{# Returns the model's name. #}
{% macro define(relation, query) %}
  {% set cluster_by = managed_models.setting('cluster_by') or [] %}
  {% set upsert %}
    INSERT INTO managed.models (name, catalog, project, physical_properties, clustered_by, depends_on, query)
    VALUES ({{ managed_models.model_name(relation.schema, relation.identifier) }}, current_database(),
            {{ managed_models.project_label() }},
            {{ managed_models.literal(tojson(managed_models.properties())) }},
            nullif({{ managed_models.array([cluster_by] if cluster_by is string else cluster_by) }}, '{}'),
            nullif(ARRAY[{{ managed_models.parent_names(model) | join(', ') }}]::text[], '{}'),
            {{ managed_models.literal(query | trim) }})
    ON CONFLICT (name) DO UPDATE
    SET (kind, catalog, project, physical_properties, clustered_by, depends_on, query)
      = (excluded.kind, excluded.catalog, excluded.project, excluded.physical_properties, excluded.clustered_by,
         excluded.depends_on, excluded.query)
    RETURNING name
  {% endset %}
  {{ return(managed_models.rows(upsert)[0][0]) }}
{% endmacro %}

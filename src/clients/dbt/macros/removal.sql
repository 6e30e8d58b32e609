{#
  When a model changes to another materialization, dbt replaces its view and tells nobody.  The model would go on
  refreshing, and its children would go on reading it.
#}
{% macro release_replaced_models() %}
  {% if execute and target.type == 'postgres' and not managed_models.missing_setup() %}
    {% set replaced %}
      FROM managed.models m
      WHERE project = {{ managed_models.project_label() }} AND pg_has_role(role, 'MEMBER') AND EXISTS (
          SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
          WHERE (nspname, relname) = ((parse_ident(m.name))[1]::name, (parse_ident(m.name))[2]::name)
            AND NOT EXISTS (SELECT FROM pg_trigger
                            WHERE tgrelid = c.oid AND tgfoid = 'managed_internal.pointer_is_read_only'::regproc))
    {% endset %}
    {% if managed_models.rows('SELECT name ' ~ replaced) %}
      {% do managed_models.begin() %}
      {% do managed_models.take_turn() %}
      {% set names = managed_models.rows('DELETE ' ~ replaced ~ ' RETURNING name') | map('first') | list %}
      {% if names %}
        {% do managed_models.deploy(names) %}
      {% endif %}
    {% endif %}
    {% do managed_models.commit() %}
  {% endif %}
  {{ return('') }}
{% endmacro %}

{# For "dbt run-operation": drops the dynamic tables of this project and target that the project no longer has. #}
{% macro drop_removed_models(dry_run=false) %}
  {% do managed_models.require_setup() %}
  {% set kept = [] %}
  {% for node in graph.nodes.values() if node.resource_type == 'model' and node.config.materialized != 'ephemeral' %}
    {% do kept.append(managed_models.model_name(node.schema, node.alias)) %}
  {% endfor %}
  {% set removed %}
    FROM managed.models
    WHERE project = {{ managed_models.project_label() }} AND name <> ALL (ARRAY[{{ kept | join(', ') }}]::text[])
  {% endset %}

  {% do managed_models.begin() %}
  {% do managed_models.take_turn() %}
  {% set names = managed_models.rows('SELECT name ' ~ removed ~ ' ORDER BY name') | map('first') | list %}
  {% if names and not dry_run %}
    {% call statement('drop') %}
      DELETE {{ removed }};
      SELECT managed.apply(select_models => {{ managed_models.array(names) }})
    {% endcall %}
  {% endif %}
  {% do managed_models.commit() %}
  {% for name in names %}
    {% do log(('Would drop ' if dry_run else 'Dropped ') ~ name, info=true) %}
  {% endfor %}
{% endmacro %}

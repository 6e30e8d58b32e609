{# A managed model in the extension's environment prod.  To dbt it is a view. #}
{% materialization dynamic_table, adapter='postgres' %}
  {% set relation = this.incorporate(type='view') %}
  {% do managed_models.require_setup() %}
  {% if config.get('contract').enforced %}
    {% do get_assert_columns_equivalent(sql) %}
  {% endif %}

  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {% do managed_models.release_replaced_models() %}

  {% do managed_models.begin() %}
  {{ run_hooks(pre_hooks, inside_transaction=true) }}
  {% do managed_models.take_turn() %}
  {% set name = managed_models.define(relation, sql) %}
  {% do managed_models.deploy([name], statement_name='main') %}
  {% do apply_grants(relation, config.get('grants'), should_revoke=true) %}
  {% do persist_docs(relation, model) %}
  {% do managed_models.commit() %}

  {# Apart from the deployment, so that its readers do not wait for this too. #}
  {% do managed_models.begin() %}
  {% call statement('refresh') %}
    SELECT managed.refresh(model, force_full => {{ should_full_refresh() }}) FROM managed.status
    WHERE (model, environment) = ({{ managed_models.literal(name) }}, 'prod') AND state <> 'uninitialized'
  {% endcall %}
  {{ run_hooks(post_hooks, inside_transaction=true) }}
  {% do managed_models.commit() %}
  {{ run_hooks(post_hooks, inside_transaction=false) }}

  {{ return({'relations': [relation]}) }}
{% endmaterialization %}

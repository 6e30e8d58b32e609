{#
  Deploying one model of a project whose other models are yet to be run.

  The extension refuses a change that would break a view or a model downstream.  dbt makes it, and mends those
  when their turn comes.  So if the extension refuses, what is downstream is set aside, and put back if it fits.
#}

{# PL/pgSQL that applies the models in "names", though a relation of the name "name" be in the way. #}
{% macro apply_past_relation(names, name) %}
  DECLARE
      old regclass := to_regclass({{ name }});
      kind text := (SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END
                    FROM pg_class WHERE oid = old);
      views jsonb;
      item record;
  BEGIN
      PERFORM managed.apply(select_models => {{ names }});
  EXCEPTION WHEN dependent_objects_still_exist OR duplicate_table THEN
      -- What has the name of a removed model is its successor.
      IF old IS NULL OR {{ name }} NOT IN (SELECT name FROM managed.models) THEN
          RAISE;
      END IF;
      SELECT jsonb_object_agg(format('%s.%I', c.relnamespace::regnamespace, c.relname),
                              concat('WITH (' || array_to_string(c.reloptions, ', ') || ')',
                                     ' AS ', pg_get_viewdef(c.oid)))
      INTO views
      FROM pg_depend d JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)
      JOIN pg_class c ON c.oid = r.ev_class AND c.oid <> old
      WHERE (d.refclassid, d.refobjid) = ('pg_class'::regclass, old);

      EXECUTE format('ALTER %s %s RENAME TO %I', kind, old, 'replaced_' || old::oid);
      PERFORM managed.apply(select_models => {{ names }});

      FOR item IN SELECT a.* FROM pg_class, aclexplode(relacl) a WHERE oid = old AND privilege_type = 'SELECT' LOOP
          EXECUTE format('GRANT SELECT ON %s TO %s %s', {{ name }},
                         coalesce(nullif(item.grantee, 0)::regrole::text, 'PUBLIC'),
                         CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
      END LOOP;
      FOR item IN SELECT * FROM jsonb_each_text(views) LOOP
          BEGIN
              EXECUTE format('CREATE OR REPLACE VIEW %s %s', item.key, item.value);
          EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
              dropped := dropped || to_jsonb(ARRAY[parse_ident(item.key)]);
          END;
      END LOOP;
      EXECUTE format('DROP %s %s CASCADE', kind, old);
  END;
{% endmacro %}

{# PL/pgSQL that has all below the changed models fail when read, but keep their columns, grants and views. #}
{% macro park_descendants() %}
  WITH RECURSIVE below (name, depth) AS (
      SELECT unnest(changed), 0
      UNION
      SELECT m.name, depth + 1 FROM below JOIN managed.models m ON below.name = ANY (m.depends_on)
  )
  SELECT array_agg(m ORDER BY (SELECT max(depth) FROM below WHERE below.name = m.name)) INTO parked
  FROM managed.models m WHERE m.name <> ALL (changed) AND m.name IN (SELECT below.name FROM below);
  IF parked IS NULL THEN
      RAISE;
  END IF;

  UPDATE managed.models m
  SET depends_on = NULL, clustered_by = NULL,
      physical_properties = '{"target_lag": "1 minute", "initialize": "ON_SCHEDULE"}',
      query = (SELECT format('SELECT %s WHERE managed_internal.refuse_superseded(%L)',
                             string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname),
                                        ', ' ORDER BY attnum), m.name)
               FROM pg_attribute WHERE attrelid = m.name::regclass AND attnum > 0)
  WHERE m.name IN (SELECT name FROM unnest(parked));
{% endmacro %}

{# Deploys one model as managed.models now has it, or the removal of several. #}
{% macro deploy(names, statement_name='deploy') %}
  {% call statement(statement_name) %}
    DO $managed_models$
    DECLARE
        changed text[] := {{ managed_models.array(names) }};
        parked managed.models[];
        child managed.models;
        unfit jsonb := '[]';
        dropped jsonb := '[]';
    BEGIN
        BEGIN
            {{ managed_models.apply_past_relation('changed', 'changed[1]') }}
        EXCEPTION WHEN dependent_objects_still_exist OR syntax_error_or_access_rule_violation THEN
            {{ managed_models.park_descendants() }}
            {{ managed_models.apply_past_relation('changed || ARRAY(SELECT name FROM unnest(parked))', 'changed[1]') }}
            FOREACH child IN ARRAY parked LOOP
                BEGIN
                    UPDATE managed.models
                    SET (depends_on, clustered_by, physical_properties, query)
                      = (child.depends_on, child.clustered_by, child.physical_properties, child.query)
                    WHERE name = child.name;
                    {{ managed_models.apply_past_relation('ARRAY[child.name]', 'child.name') }}
                EXCEPTION WHEN syntax_error_or_access_rule_violation OR object_not_in_prerequisite_state THEN
                    unfit := unfit || to_jsonb(ARRAY[parse_ident(child.name)]);
                END;
            END LOOP;
        END;
        PERFORM set_config('managed_models_dbt.outcome',
                           jsonb_build_object('unfit', unfit, 'dropped', dropped)::text, true);
    END
    $managed_models$
  {% endcall %}

  {% set outcome = fromjson(managed_models.rows("SELECT current_setting('managed_models_dbt.outcome')")[0][0]) %}
  {% for schema, identifier in outcome.dropped %}
    {% do adapter.cache_dropped(api.Relation.create(target.database, schema, identifier)) %}
  {% endfor %}
  {% for schema, identifier in outcome.unfit + outcome.dropped %}
    {% do log(schema ~ '.' ~ identifier ~ ' no longer fits ' ~ names | join(', ')
              ~ ', and cannot be read until it is run again', info=true) %}
  {% endfor %}
{% endmacro %}

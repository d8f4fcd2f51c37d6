-- What Grafana and other SQL clients read; docs/api.md describes each view. The search path is the fleet's schema.
-- A later release replaces a view in place, so its columns keep their names and types, and new ones come last.
-- PostgreSQL refuses JSON with an escaped NUL, which a user's text may hold, so that is replaced first.

CREATE OR REPLACE VIEW {views}.incidents AS
SELECT e.incident, s.title, s.shape,
    CASE WHEN e.false_alarm THEN 'false alarm' WHEN e.ended_at IS NOT NULL THEN 'ended'
        WHEN s.shape = 'pattern' THEN 'recurring' ELSE 'open' END AS status,
    to_timestamp(e.started_at) AS started_at, to_timestamp(e.opened_at) AS opened_at,
    to_timestamp(e.ended_at) AS ended_at, s.as_of, s.active_hours, jsonb_array_length(s.devices) AS devices,
    s.cause, s.confidence, s.action, (s.no_action ->> 'cost_per_hour')::float8 AS cost_per_hour,
    (s.no_action ->> 'cost_so_far')::float8 AS cost_so_far, s.acknowledged_by
FROM explained e, jsonb_to_record(replace(e.summary, '\u0000', '\ufffd')::jsonb) AS s(
    title text, shape text, as_of timestamptz, active_hours float8, devices jsonb, cause text, confidence float8,
    action text, no_action jsonb, acknowledged_by text
);

CREATE OR REPLACE VIEW {views}.incident_devices AS
SELECT incident, device FROM incident_devices;

CREATE OR REPLACE VIEW {views}.chain AS
SELECT e.incident, n AS position, link ->> 'step' AS step, link ->> 'text' AS text, (link -> 'known')::bool AS known
FROM explained e,
    jsonb_array_elements(replace(e.data, '\u0000', '\ufffd')::jsonb -> 'chain') WITH ORDINALITY AS item(link, n);

CREATE OR REPLACE VIEW {views}.symptoms AS
SELECT e.incident, n AS rank, s.*
FROM explained e,
    jsonb_array_elements(replace(e.data, '\u0000', '\ufffd')::jsonb -> 'symptoms') WITH ORDINALITY AS item(symptom, n),
    jsonb_to_record(symptom) AS s(
        metric text, domain text, observed float8, expected float8, low float8, high float8, shift float8,
        objective float8, worse bool
    );

CREATE OR REPLACE VIEW {views}.causal_factors AS
SELECT e.incident, n AS rank, f.cause, f.confidence, f.source, array_to_string(f.evidence, ' ') AS evidence
FROM explained e,
    jsonb_array_elements(replace(e.data, '\u0000', '\ufffd')::jsonb -> 'causal_factors')
        WITH ORDINALITY AS item(factor, n),
    jsonb_to_record(factor) AS f(cause text, confidence float8, source text, evidence text[]);

CREATE OR REPLACE VIEW {views}.actions AS
SELECT e.incident, n AS rank, a.action, a.confidence,
    cost.expected AS cost, cost.low AS cost_low, cost.high AS cost_high,
    downtime.expected AS downtime_minutes, downtime.low AS downtime_minutes_low, downtime.high AS downtime_minutes_high,
    a.expected_loss, a.addresses, array_to_string(a.evidence, ' ') AS evidence
FROM explained e,
    jsonb_array_elements(replace(e.data, '\u0000', '\ufffd')::jsonb -> 'actions') WITH ORDINALITY AS item(repair, n),
    jsonb_to_record(repair) AS a(
        action text, confidence float8, cost jsonb, downtime_minutes jsonb, expected_loss float8, addresses text[],
        evidence text[]
    )
    LEFT JOIN jsonb_to_record(a.cost) AS cost(low float8, expected float8, high float8) ON true
    LEFT JOIN jsonb_to_record(a.downtime_minutes) AS downtime(low float8, expected float8, high float8) ON true;

CREATE OR REPLACE VIEW {views}.timeline AS
SELECT e.incident, m.*, '' AS person
FROM explained e, jsonb_to_recordset(replace(e.data, '\u0000', '\ufffd')::jsonb -> 'timeline')
    AS m(time timestamptz, kind text, text text)
UNION ALL
SELECT incident, d.time, kind, d.text, d.by
FROM decisions, jsonb_to_record(replace(data, '\u0000', '\ufffd')::jsonb) AS d(time timestamptz, text text, by text);

CREATE OR REPLACE VIEW {views}.devices AS
SELECT device, to_timestamp(reached) AS updated_at, late_windows::bigint FROM devices;

CREATE OR REPLACE VIEW {views}.changes AS
SELECT to_timestamp(c.time) AS time, c.device, d.*
FROM changes c, json_to_record(replace(c.data, '\u0000', '\ufffd')::json)
    AS d(domain text, component text, old text, new text, until timestamptz);

-- As on the pages, any component that has been changed is an attribute. Unless described, it began as the first `old`.
CREATE OR REPLACE VIEW {views}.attributes AS
WITH changed AS (
    SELECT * FROM {views}.changes
    WHERE (old <> '' OR new <> '') AND (lower(component) <> 'maintenance' OR until IS NULL)
), earliest AS (
    SELECT DISTINCT ON (device, attribute) * FROM (
        SELECT device, key AS attribute, value, '-infinity'::timestamptz AS time
        FROM devices, jsonb_each_text(replace(attributes, '\u0000', '\ufffd')::jsonb)
        UNION ALL
        SELECT device, component, old, time FROM changed
    ) told ORDER BY device, attribute, time
), settings AS (
    SELECT device, attribute, value, '-infinity'::timestamptz AS since FROM earliest
    UNION ALL
    SELECT device, component, new, time FROM changed
)
SELECT * FROM (
    SELECT *, lead(since, 1, 'infinity') OVER (PARTITION BY device, attribute ORDER BY since) AS until FROM settings
) held WHERE value <> '';

CREATE OR REPLACE VIEW {views}.metrics AS
SELECT name AS metric FROM columns;

-- For one key, json takes half the time of jsonb. Without OFFSET 0, each mention of `value` would parse it again.
CREATE OR REPLACE VIEW {views}.windows AS
SELECT to_timestamp(w.start) AS time, w.start AS epoch, w.device, c.name AS metric, v.value
FROM (SELECT start, device, metrics FROM windows UNION ALL SELECT start, device, metrics FROM measures) w, columns c,
    LATERAL (SELECT (replace(w.metrics, '\u0000', '\ufffd')::json ->> c.name)::float8 AS value OFFSET 0) v;

CREATE OR REPLACE VIEW {views}.days AS
SELECT to_timestamp(d.day) AS time, d.day AS epoch, d.device, c.name AS metric, v.value
FROM rollup_days d, columns c,
    LATERAL (SELECT (replace(d.metrics, '\u0000', '\ufffd')::json ->> c.name)::float8 AS value OFFSET 0) v;

CREATE OR REPLACE VIEW {views}.fleet AS
SELECT to_timestamp(judged_until) AS judged_until, seconds AS window_seconds FROM fleet;

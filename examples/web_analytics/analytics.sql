CREATE STREAM pageviews (visitor TEXT, url TEXT, ts TIMESTAMP) WITH (partitions = 4);
-- Says that an id, such as a cookie, belongs to a person. It may come long after the page views.
CREATE STREAM equivalences (visitor TEXT, person TEXT) WITH (key = 'visitor', compact = true);

-- This is wrong: it takes /a?from=mail and /a for different pages. correction.sql mends it.
CREATE MATERIALIZED VIEW hourly_views AS
  SELECT url, window_start AS hour, count(*) AS views
  FROM tumble(pageviews, ts, INTERVAL '1 hour') GROUP BY ALL;

CREATE MATERIALIZED VIEW unique_visitors AS
  SELECT split_part(url, '?', 1) AS url, count(DISTINCT coalesce(person, visitor)) AS people
  FROM pageviews LEFT JOIN equivalences USING (visitor) GROUP BY 1;

CREATE MATERIALIZED VIEW visits AS
  SELECT visitor, window_start AS began, count(*) AS pages
  FROM session(pageviews, ts, INTERVAL '30 minutes', visitor) GROUP BY ALL;

CREATE MATERIALIZED VIEW bounce_rate AS
  SELECT count(*) AS visits, avg(CASE WHEN pages = 1 THEN 1 ELSE 0 END) AS rate FROM visits;

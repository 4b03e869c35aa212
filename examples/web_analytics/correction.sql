CREATE OR REPLACE MATERIALIZED VIEW hourly_views AS
  SELECT split_part(url, '?', 1) AS url, window_start AS hour, count(*) AS views
  FROM tumble(pageviews, ts, INTERVAL '1 hour') GROUP BY 1, 2;

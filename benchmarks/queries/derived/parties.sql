SELECT n_name AS name, count(*) AS parties
FROM (SELECT c_nationkey AS n_nationkey FROM customer UNION ALL SELECT s_nationkey FROM supplier)
JOIN nation USING (n_nationkey)
GROUP BY n_name

SELECT l_shipmode AS mode, count(*) AS comments FROM lineitem WHERE l_orderkey > 100 GROUP BY l_shipmode

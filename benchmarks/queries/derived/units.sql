SELECT c_mktsegment AS segment, count(DISTINCT o_orderkey) AS orders, sum(l_quantity) AS total
FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
GROUP BY c_mktsegment

rung_test(search_test rung_search rung_yaml)

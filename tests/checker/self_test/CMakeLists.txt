weir_test(checker weir_checker)

weir_test(registry weir::registry)

weir_test(workflows weir::workflows absl::strings)

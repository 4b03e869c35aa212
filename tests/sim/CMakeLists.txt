weir_module(sim PUBLIC weir::streams weir_checker)

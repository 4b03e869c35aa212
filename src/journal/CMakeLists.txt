weir_module(journal PUBLIC weir::base)

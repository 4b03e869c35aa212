weir_module(tier2 PUBLIC weir::base)

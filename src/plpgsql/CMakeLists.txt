weir_module(plpgsql PUBLIC weir::dialect)

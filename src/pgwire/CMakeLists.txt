weir_module(pgwire PUBLIC weir::net weir::sql)

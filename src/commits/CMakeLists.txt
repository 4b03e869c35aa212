weir_module(commits PUBLIC weir::state weir::streams)

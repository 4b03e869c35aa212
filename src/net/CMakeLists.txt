weir_module(net PUBLIC weir::base Boost::headers)

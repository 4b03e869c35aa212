weir_module(load PUBLIC weir::net
            PRIVATE weir::kafka_wire weir::record absl::time external::hdr_histogram)

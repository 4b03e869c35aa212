weir_module(backup PUBLIC weir::tier2
            PRIVATE weir::catalog weir::lake weir::s3 weir::shard weir::streams nlohmann_json::nlohmann_json)

weir_module(s3 PUBLIC weir::tier2 PRIVATE absl::strings external::aws-cpp-sdk-core external::aws-cpp-sdk-s3
                                          external::aws-crt-cpp)

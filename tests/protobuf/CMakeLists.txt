weir_test(protobuf weir::protobuf)

rung_test(proto_test rung_proto)

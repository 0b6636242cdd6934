builtin.module attributes {script.format = 1 : i64, script.weights = #script.literal<"format1-loaded.mlir.c34b52234b3f20c9.safetensors">, script.weights_sha256 = "c34b52234b3f20c9b73c85bc9d680d38eddc92945898a79d0abc3960c22994ac"} {
  script.class module @Layers {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "lstm" : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>
    script.field "cell" : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell>
    script.field "wide" : !script.object<@torch.ao.nn.quantized.dynamic.modules.linear.Linear>
    script.field "halves" : !script.object<@torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear>
    script.method "forward"(x) = @Layers.forward
  }
  script.class module @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "mode" : !script.str
    script.field "input_size" : i64
    script.field "hidden_size" : i64
    script.field "num_layers" : i64
    script.field "bias" : i1
    script.field "batch_first" : i1
    script.field "dropout" : f64
    script.field "bidirectional" : i1
    script.field "dtype" : i64
    script.field "version" : i64
    script.field "_all_weight_values" : !script.object<@torch.nn.modules.container.ModuleList>
    script.method "forward_packed"(input, hx = none) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward_packed
    script.method "forward_tensor"(input, hx = none) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward_tensor
    script.method "forward_impl"(input, hx, batch_sizes, max_batch_size, sorted_indices) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward_impl
    script.method "permute_hidden"(hx, permutation) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.permute_hidden
    script.method "check_forward_args"(input, hidden, batch_sizes) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.check_forward_args
    script.method "check_input"(input, batch_sizes) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.check_input
    script.method "get_expected_hidden_size"(input, batch_sizes) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.get_expected_hidden_size
    script.method "check_hidden_size"(hx, expected_hidden_size, msg = "Expected hidden size {}, got {}") = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.check_hidden_size
    script.method "forward"(x) = @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward
  }
  script.class module @torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "_packed_weight_ih" : !script.tuple<tensor, tensor, optional<tensor>>
    script.field "_packed_weight_hh" : !script.tuple<tensor, tensor, optional<tensor>>
    script.method "forward"(input) = @torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell.forward
  }
  script.class module @torch.ao.nn.quantized.dynamic.modules.linear.Linear {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "_packed_params" : !script.object<@torch.ao.nn.quantized.modules.linear.LinearPackedParams>
    script.method "forward"(argument_1) = @torch.ao.nn.quantized.dynamic.modules.linear.Linear.forward
  }
  script.class module @torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "_packed_params" : !script.object<@torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams>
    script.method "forward"(argument_1) = @torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear.forward
  }
  script.class module @torch.nn.modules.container.ModuleList {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.none
    script.field "0" : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.PackedParameter>
    script.method "__len__" = @torch.nn.modules.container.ModuleList.__len__
  }
  script.class module @torch.ao.nn.quantized.dynamic.modules.rnn.PackedParameter {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "param" : !script.tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>
  }
  script.class module @torch.ao.nn.quantized.modules.linear.LinearPackedParams {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "dtype" : i64
    script.field "_packed_params" : !script.tuple<tensor, tensor, optional<tensor>>
    script.method "_weight_bias" = @torch.ao.nn.quantized.modules.linear.LinearPackedParams._weight_bias
    script.method "set_weight_bias"(weight, bias) = @torch.ao.nn.quantized.modules.linear.LinearPackedParams.set_weight_bias
  }
  script.class module @torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams {
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "dtype" : i64
    script.field "_packed_params" : !script.tuple<tensor, tensor, optional<tensor>>
    script.method "_weight_bias" = @torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams._weight_bias
    script.method "set_weight_bias"(weight, bias) = @torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams.set_weight_bias
  }
  script.storage @lstm._all_weight_values.0.param.0.0 = dense<f32[12, 4] = "0x000000400000e2c20000d842000010c2000004c2000024c200000c42000048420000dec200005cc200006442000008420000d2420000f0c1000096c20000d4c20000b84100002c420000c8420000de4200004c420000f4420000dac20000a841000054c2000088c2000060c200007041000030c20000ee420000e44200000442000080bf0000a6c20000c8c2000070c20000ca420000d0420000d84100000842000030c20000c4c200000c420000fe42000018c20000fec2000080c10000a0c1">
  script.storage @lstm._all_weight_values.0.param.0.1 = dense<f32[1] = [0.0045032254]>
  script.storage @lstm._all_weight_values.0.param.0.2 = dense<f32[12] = [0.27678967, 0.27914384, -0.48463637, 0.45586276, 0.34734234, 0.028956546, -0.21216331, 0.04286818, -0.426997, -0.18160652, -0.013515748, 0.044717174]>
  script.storage @lstm._all_weight_values.0.param.1.0 = dense<f32[12, 3] = "0x0000b6c2000004420000da4200007c42000044c20000e0c2000088c20000c8c20000f0c10000e0c10000964200005cc20000fe42000092420000f8c200008cc200008041000024c20000de42000080400000a8c20000dec20000e841000030410000f6420000a84200008a420000c0c0000086c200009c420000704100009ec2000044c2000080c20000aac20000c841">
  script.storage @lstm._all_weight_values.0.param.1.1 = dense<f32[1] = [0.0044265348]>
  script.storage @lstm._all_weight_values.0.param.1.2 = dense<f32[12] = [-0.105554044, -0.4709088, 0.10921446, 0.31580752, -0.043051254, 0.06672847, 0.48339078, 0.41117078, -0.13690944, 0.29077244, 0.38420865, 0.5354411]>
  script.storage @cell._packed_weight_ih.0 = dense<f32[6, 3] = [115.0, -113.0, 127.0, 121.0, -76.0, -54.0, -119.0, 74.0, 104.0, -50.0, -115.0, 88.0, 47.0, -101.0, 88.0, -127.0, -27.0, 47.0]>
  script.storage @cell._packed_weight_ih.1 = dense<f32[1] = [0.0053826114]>
  script.storage @cell._packed_weight_ih.2 = dense<f32[6] = [0.40741646, 0.024371078, 0.618339, 0.009430863, 0.046331186, -0.49237347]>
  script.storage @cell._packed_weight_hh.0 = dense<f32[6, 2] = [111.0, -90.0, -40.0, 16.0, 18.0, -121.0, -128.0, 93.0, -34.0, -94.0, 97.0, -29.0]>
  script.storage @cell._packed_weight_hh.1 = dense<f32[1] = [0.0053442726]>
  script.storage @cell._packed_weight_hh.2 = dense<f32[6] = [0.40502042, -0.24965686, 0.028882392, -0.56665534, 0.06379297, 0.65169245]>
  script.storage @wide._packed_params._packed_params.0 = dense<f32[150, 2] from "wide._packed_params._packed_params.0">
  script.storage @wide._packed_params._packed_params.1 = dense<f32[150] = "0xf86dac3be3a1a23b1621aa3ba92c343a5878123be3d1743bd1fdce3adffe6e3baabf903b823b903beb3ca23baf48473b8396993ad5068b3b0999903911d7b33bc625863b510e623b9f3aa83be8ce893b9a32ad3b0730483b9b91703b9b1cc33a3559b23b9827b03b1c816c3b3309ad3b2df8793b4380793bce3d6c3a6c18a33b4275223b1698243bb6f1ae3b6bf0533b0ce15b3b6176b53bb9d2493b9451973bf3128f3b6469aa398315b53b548bd43a69c8913b790d2c3b8549ad3b2738a63be8fe8a3b8ded8e3bd27c533bb0f9c03aa07fe83a6b8e923bce17353bbc7c813bb8a4a83bf4bd193a1409b33b403baa3b30e35a3b12bdb03b548cdf3a20c4e43a1a55fc3a4bd2803b66a4b23b684fa53bfc08a53bd1088c3b9207043b3220643b3e70203b01034b3b6fe9943bae009b3b3b9d763b5fe34d3b9cae0d3be29e873ba6085a3b0fecb03b3d834c3b6283af3b9b13903bbb33873baf87223bd0023f3b88ba883befe3793be33fa63a2c86753b853c953bcd6b983bba09893bc5a1ab3b17796f3bf9f1513be0db943bf7c99f3b9c1f803b9126993bedf5a83bc19ba53bbce88c3bd02e823bf4ca763bded1613bd736a53b5c1f5a3bb5bb633bdae4a53b223a333b71c5b03bb7a44e3ba615063b8769483be6c3783b6b03173b3107823be8e79b3b0f9a9d3b732cb13b46d6893b766bf6398a10b13b514c753bdd69b13bc6289f3bc812303bbfdf9e3b2d26a13b48639f3b28bc923b4048b03bbcb1df3af9be903b56add83ab0cb7b3b5d1ba23b6d389b3b1e95633b776aff3a6c26953b754ead3bdf25813bb4d6423bc277c83a4019ac3b53c42d3b">
  script.storage @wide._packed_params._packed_params.2 = dense<f32[150] = "0x29d73d3e441530bf0848ef3e33e2fc3e37939b3deba313bdf642983ee00c07bfa94f13bf8508243f2f2b0ebf105bfabec35907bfc3590abe770eda3e967792be97ab0a3c0cdf0b3e2543433d003086beff7a06bdda9e253e747abd3ea3ef23bf6f4457be33c287be75bb133f98212bbd3051133d33c20d3ea3ea1e3f1e314bbec0abbdbeb4c28e3e0b76f4bec167893eca9f123d98e3073f92b1033e23c23bbe2838383e74f153bd6dd34abea557f7bd74d9103ea0b7adbd548f8ebe40c82b3ff79dd43e3f7825be250a1cbffd63203f830845bec187a23c55b1a8be336ee33da4be1dbf56ec44becbf42e3fbc01a6bd9b23663e02ee203f891dedbe7a26debe0fd0c93efffa203fb8382dbfcd17b93e843b27bfa777263f10f127bf7021d6bd1209a23ef1343e3ee779ae3d93f68abe4273303f4a682bbf973bf33e72c430bfa3940d3ef130f53d8fa8673ee91e53bedfbc073f3f1f803eda49883e915428bfccb705bfae42433e3c6e433e50ef673d561a2bbf2169273fcde6c2be340c003f5706c23ec365dcbe48f19f3e3552d13e96af63be76535b3e7811133fc2c5073ffa9a1bbf5b9d10bf7932c5bdf09f1f3fd9b1b9be448e12be08efa7bc9447f33d9990e63e81190ebfb60021bfd6d0603df0f72e3f9ab6ae3ee7e4093fd7906dbe603109be1a94623e01a734bf6cbb1c3f71acde3e698933be5309353e746e97be6611babe0dd82bbeacc6ffbedf54143f1cfa183f87f11f3ed97ca4be09c9533ee980cfbd046b1cbeab41263f7c8113bfe8b60abffd7b2bbf766e14bfc722fd3e0168163f9318a83c45d08abe732bd53d64fcc23d2a4cf33e">
  script.storage @halves._packed_params._packed_params.0 = dense<f32[2, 150] from "halves._packed_params._packed_params.0">
  script.storage @halves._packed_params._packed_params.1 = dense<f32[1] = [1.0]>
  script.storage @halves._packed_params._packed_params.2 = dense<f32[2] = [-0.04461629, -0.028542519]>
  script.storage @c0 = dense<f32[6] = [1.2184635, -0.65426254, -1.0123892, 0.6104698, -0.50114566, 0.048077654]>
  script.storage @c1 = dense<f32[6] = [-0.035043277, 1.6776136, -0.09571197, 0.42600417, -0.75389636, -0.03302756]>
  script.object root @self : @Layers {
    script.slot "training" = false
    script.slot "_is_full_backward_hook" = none
    script.slot "lstm" = @lstm
    script.slot "cell" = @cell
    script.slot "wide" = @wide
    script.slot "halves" = @halves
  }
  script.object @lstm : @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM {
    script.slot "training" = false
    script.slot "_is_full_backward_hook" = none
    script.slot "mode" = "LSTM"
    script.slot "input_size" = 4
    script.slot "hidden_size" = 3
    script.slot "num_layers" = 1
    script.slot "bias" = true
    script.slot "batch_first" = false
    script.slot "dropout" = 0.0
    script.slot "bidirectional" = false
    script.slot "dtype" = 12
    script.slot "version" = 2
    script.slot "_all_weight_values" = @lstm._all_weight_values
  }
  script.object @lstm._all_weight_values : @torch.nn.modules.container.ModuleList {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "0" = @lstm._all_weight_values.0
  }
  script.object @lstm._all_weight_values.0 : @torch.ao.nn.quantized.dynamic.modules.rnn.PackedParameter {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "param" = ((@lstm._all_weight_values.0.param.0.0, @lstm._all_weight_values.0.param.0.1, @lstm._all_weight_values.0.param.0.2), (@lstm._all_weight_values.0.param.1.0, @lstm._all_weight_values.0.param.1.1, @lstm._all_weight_values.0.param.1.2), 128)
  }
  script.object @cell : @torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "_packed_weight_ih" = (@cell._packed_weight_ih.0, @cell._packed_weight_ih.1, @cell._packed_weight_ih.2)
    script.slot "_packed_weight_hh" = (@cell._packed_weight_hh.0, @cell._packed_weight_hh.1, @cell._packed_weight_hh.2)
  }
  script.object @wide : @torch.ao.nn.quantized.dynamic.modules.linear.Linear {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "_packed_params" = @wide._packed_params
  }
  script.object @wide._packed_params : @torch.ao.nn.quantized.modules.linear.LinearPackedParams {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "dtype" = 12
    script.slot "_packed_params" = (@wide._packed_params._packed_params.0, @wide._packed_params._packed_params.1, @wide._packed_params._packed_params.2)
  }
  script.object @halves : @torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "_packed_params" = @halves._packed_params
  }
  script.object @halves._packed_params : @torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams {
    script.slot "training" = true
    script.slot "_is_full_backward_hook" = none
    script.slot "dtype" = 5
    script.slot "_packed_params" = (@halves._packed_params._packed_params.0, @halves._packed_params._packed_params.1, @halves._packed_params._packed_params.2)
  }
  func.func private @Layers.forward(%self: !script.object<@Layers>, %x: !script.tensor) -> !script.tensor {
    %halves = script.getattr %self["halves"] : !script.object<@torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear>
    %wide = script.getattr %self["wide"] : !script.object<@torch.ao.nn.quantized.dynamic.modules.linear.Linear>
    %cell = script.getattr %self["cell"] : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell>
    %lstm = script.getattr %self["lstm"] : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>
    %0 = script.call_method %lstm["forward"](%x) : !script.tensor
    %1 = script.constant 0 : i64
    %2 = script.constant -1 : i64
    %input = aten.select(%0, %1, %2) : !script.tensor
    %3 = script.call_method %cell["forward"](%input) : !script.tensor
    %4 = script.call_method %wide["forward"](%3) : !script.tensor
    %5 = script.call_method %halves["forward"](%4) : !script.tensor
    func.return %5 : !script.tensor
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward_packed(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %input: !script.tuple<tensor, tensor, optional<tensor>, optional<tensor>>, %hx: !script.optional<tuple<tensor, tensor>>) -> !script.tuple<tuple<tensor, tensor, optional<tensor>, optional<tensor>>, tuple<tensor, tensor>> {
    %input_, %batch_sizes, %sorted_indices, %unsorted_indices = script.unpack(%input) : !script.tensor, !script.tensor, !script.optional<tensor>, !script.optional<tensor>
    %0 = script.constant 0 : i64
    %1 = script.constant 0 : i64
    %2 = aten.select(%batch_sizes, %0, %1) : !script.tensor
    %max_batch_size = aten.Int(%2) : i64
    %3 = script.cast(%batch_sizes) : !script.optional<tensor>
    %4 = script.call_method %self["forward_impl"](%input_, %hx, %3, %max_batch_size, %sorted_indices) : !script.tuple<tensor, tuple<tensor, tensor>>
    %output_, %hidden = script.unpack(%4) : !script.tensor, !script.tuple<tensor, tensor>
    %output = script.tuple(%output_, %batch_sizes, %sorted_indices, %unsorted_indices) : !script.tuple<tensor, tensor, optional<tensor>, optional<tensor>>
    %5 = script.call_method %self["permute_hidden"](%hidden, %unsorted_indices) : !script.tuple<tensor, tensor>
    %6 = script.tuple(%output, %5) : !script.tuple<tuple<tensor, tensor, optional<tensor>, optional<tensor>>, tuple<tensor, tensor>>
    func.return %6 : !script.tuple<tuple<tensor, tensor, optional<tensor>, optional<tensor>>, tuple<tensor, tensor>>
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward_tensor(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %input: !script.tensor, %hx: !script.optional<tuple<tensor, tensor>>) -> !script.tuple<tensor, tuple<tensor, tensor>> {
    %batch_first = script.getattr %self["batch_first"] : i1
    %max_batch_size = scf.if %batch_first -> (i64) {
      %0 = script.constant 0 : i64
      %max_batch_size_1 = aten.size(%input, %0) : i64
      scf.yield %max_batch_size_1 : i64
    } else {
      %1 = script.constant 1 : i64
      %max_batch_size_2 = aten.size(%input, %1) : i64
      scf.yield %max_batch_size_2 : i64
    }
    %2 = script.constant none : !script.optional<tensor>
    %3 = script.constant none : !script.optional<tensor>
    %4 = script.call_method %self["forward_impl"](%input, %hx, %2, %max_batch_size, %3) : !script.tuple<tensor, tuple<tensor, tensor>>
    %output, %hidden = script.unpack(%4) : !script.tensor, !script.tuple<tensor, tensor>
    %5 = script.constant none : !script.optional<tensor>
    %6 = script.call_method %self["permute_hidden"](%hidden, %5) : !script.tuple<tensor, tensor>
    %7 = script.tuple(%output, %6) : !script.tuple<tensor, tuple<tensor, tensor>>
    func.return %7 : !script.tuple<tensor, tuple<tensor, tensor>>
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward_impl(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %input: !script.tensor, %hx: !script.optional<tuple<tensor, tensor>>, %batch_sizes: !script.optional<tensor>, %max_batch_size: i64, %sorted_indices: !script.optional<tensor>) -> !script.tuple<tensor, tuple<tensor, tensor>> {
    %0 = script.constant none : !script.none
    %1 = aten.__is__(%hx, %0) : i1
    %hx0 = scf.if %1 -> (!script.tuple<tensor, tensor>) {
      %bidirectional = script.getattr %self["bidirectional"] : i1
      %num_directions = scf.if %bidirectional -> (i64) {
        %2 = script.constant 2 : i64
        scf.yield %2 : i64
      } else {
        %3 = script.constant 1 : i64
        scf.yield %3 : i64
      }
      %num_layers = script.getattr %self["num_layers"] : i64
      %4 = aten.mul(%num_layers, %num_directions) : i64
      %hidden_size = script.getattr %self["hidden_size"] : i64
      %5 = aten.prim.dtype(%input) : i64
      %6 = aten.prim.device(%input) : !script.device
      %7 = script.list(%4, %max_batch_size, %hidden_size) : !script.list<int>
      %8 = script.constant none : !script.none
      %zeros = aten.zeros(%7, dtype = %5, layout = %8, device = %6) : !script.tensor
      %hx0_1 = script.tuple(%zeros, %zeros) : !script.tuple<tensor, tensor>
      scf.yield %hx0_1 : !script.tuple<tensor, tensor>
    } else {
      %hx1 = script.cast(%hx) : !script.tuple<tensor, tensor>
      %hx2 = script.call_method %self["permute_hidden"](%hx1, %sorted_indices) : !script.tuple<tensor, tensor>
      scf.yield %hx2 : !script.tuple<tensor, tensor>
    }
    %9 = script.call_method %self["check_forward_args"](%input, %hx0, %batch_sizes) : !script.none
    %10 = script.list() : !script.list<tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>>
    %11 = script.getattr %self["_all_weight_values"] : !script.object<@torch.nn.modules.container.ModuleList>
    %12 = script.getattr %11["0"] : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.PackedParameter>
    %param = script.getattr %12["param"] : !script.tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>
    %13 = aten.append(%10, %param) : !script.list<tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>>
    %14 = script.constant none : !script.none
    %15 = aten.__is__(%batch_sizes, %14) : i1
    %result = scf.if %15 -> (!script.tuple<tensor, tensor, tensor>) {
      %bias = script.getattr %self["bias"] : i1
      %num_layers0 = script.getattr %self["num_layers"] : i64
      %dropout = script.getattr %self["dropout"] : f64
      %training = script.getattr %self["training"] : i1
      %bidirectional0 = script.getattr %self["bidirectional"] : i1
      %batch_first = script.getattr %self["batch_first"] : i1
      %dtype = script.getattr %self["dtype"] : i64
      %16, %17 = script.unpack(%hx0) : !script.tensor, !script.tensor
      %18 = script.list(%16, %17) : !script.list<tensor>
      %19 = script.constant true : i1
      %20, %21, %22 = aten.quantized_lstm(%input, %18, %10, %bias, %num_layers0, %dropout, %training, %bidirectional0, %batch_first, dtype = %dtype, use_dynamic = %19) : !script.tensor, !script.tensor, !script.tensor
      %result_1 = script.tuple(%20, %21, %22) : !script.tuple<tensor, tensor, tensor>
      scf.yield %result_1 : !script.tuple<tensor, tensor, tensor>
    } else {
      %batch_sizes0 = script.cast(%batch_sizes) : !script.tensor
      %bias0 = script.getattr %self["bias"] : i1
      %num_layers1 = script.getattr %self["num_layers"] : i64
      %dropout0 = script.getattr %self["dropout"] : f64
      %training0 = script.getattr %self["training"] : i1
      %bidirectional1 = script.getattr %self["bidirectional"] : i1
      %dtype0 = script.getattr %self["dtype"] : i64
      %23, %24 = script.unpack(%hx0) : !script.tensor, !script.tensor
      %25 = script.list(%23, %24) : !script.list<tensor>
      %26 = script.constant true : i1
      %27, %28, %29 = aten.quantized_lstm(%input, %batch_sizes0, %25, %10, %bias0, %num_layers1, %dropout0, %training0, %bidirectional1, dtype = %dtype0, use_dynamic = %26) : !script.tensor, !script.tensor, !script.tensor
      %result_2 = script.tuple(%27, %28, %29) : !script.tuple<tensor, tensor, tensor>
      scf.yield %result_2 : !script.tuple<tensor, tensor, tensor>
    }
    %output, %30, %31 = script.unpack(%result) : !script.tensor, !script.tensor, !script.tensor
    %32, %33, %34 = script.unpack(%result) : !script.tensor, !script.tensor, !script.tensor
    %35, %36, %37 = script.unpack(%result) : !script.tensor, !script.tensor, !script.tensor
    %hidden = script.tuple(%33, %37) : !script.tuple<tensor, tensor>
    %38 = script.tuple(%output, %hidden) : !script.tuple<tensor, tuple<tensor, tensor>>
    func.return %38 : !script.tuple<tensor, tuple<tensor, tensor>>
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.permute_hidden(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %hx: !script.tuple<tensor, tensor>, %permutation: !script.optional<tensor>) -> !script.tuple<tensor, tensor> {
    %0 = script.constant none : !script.none
    %1 = aten.__is__(%permutation, %0) : i1
    %2 = scf.if %1 -> (!script.tuple<tensor, tensor>) {
      scf.yield %hx : !script.tuple<tensor, tensor>
    } else {
      %permutation0 = script.cast(%permutation) : !script.tensor
      %3, %4 = script.unpack(%hx) : !script.tensor, !script.tensor
      %5 = script.constant 1 : i64
      %6 = func.call @torch.ao.nn.quantized.dynamic.modules.rnn._apply_permutation(%3, %permutation0, %5) : (!script.tensor, !script.tensor, i64) -> !script.tensor
      %7, %8 = script.unpack(%hx) : !script.tensor, !script.tensor
      %9 = script.constant 1 : i64
      %10 = func.call @torch.ao.nn.quantized.dynamic.modules.rnn._apply_permutation(%8, %permutation0, %9) : (!script.tensor, !script.tensor, i64) -> !script.tensor
      %11 = script.tuple(%6, %10) : !script.tuple<tensor, tensor>
      scf.yield %11 : !script.tuple<tensor, tensor>
    }
    func.return %2 : !script.tuple<tensor, tensor>
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.check_forward_args(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %input: !script.tensor, %hidden: !script.tuple<tensor, tensor>, %batch_sizes: !script.optional<tensor>) -> !script.none {
    %0 = script.call_method %self["check_input"](%input, %batch_sizes) : !script.none
    %expected_hidden_size = script.call_method %self["get_expected_hidden_size"](%input, %batch_sizes) : !script.tuple<int, int, int>
    %1, %2 = script.unpack(%hidden) : !script.tensor, !script.tensor
    %3 = script.constant "Expected hidden[0] size {}, got {}" : !script.str
    %4 = script.call_method %self["check_hidden_size"](%1, %expected_hidden_size, %3) : !script.none
    %5, %6 = script.unpack(%hidden) : !script.tensor, !script.tensor
    %7 = script.constant "Expected hidden[1] size {}, got {}" : !script.str
    %8 = script.call_method %self["check_hidden_size"](%6, %expected_hidden_size, %7) : !script.none
    %9 = script.constant none : !script.none
    func.return %9 : !script.none
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.check_input(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %input: !script.tensor, %batch_sizes: !script.optional<tensor>) -> !script.none {
    %0 = script.constant none : !script.none
    %1 = aten.__isnot__(%batch_sizes, %0) : i1
    %expected_input_dim = scf.if %1 -> (i64) {
      %2 = script.constant 2 : i64
      scf.yield %2 : i64
    } else {
      %3 = script.constant 3 : i64
      scf.yield %3 : i64
    }
    %4 = aten.dim(%input) : i64
    %5 = aten.ne(%4, %expected_input_dim) : i1
    scf.if %5 {
      %6 = aten.dim(%input) : i64
      %7 = script.constant "input must have {} dimensions, got {}" : !script.str
      %8 = aten.format(%7, %expected_input_dim, %6) : !script.str
      script.raise "RuntimeError"(%8)
    } else {
    }
    %input_size = script.getattr %self["input_size"] : i64
    %9 = script.constant -1 : i64
    %10 = aten.size(%input, %9) : i64
    %11 = aten.ne(%input_size, %10) : i1
    scf.if %11 {
      %input_size0 = script.getattr %self["input_size"] : i64
      %12 = script.constant -1 : i64
      %13 = aten.size(%input, %12) : i64
      %14 = script.constant "input.size(-1) must be equal to input_size. Expected {}, got {}" : !script.str
      %15 = aten.format(%14, %input_size0, %13) : !script.str
      script.raise "RuntimeError"(%15)
    } else {
    }
    %16 = script.constant none : !script.none
    func.return %16 : !script.none
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.get_expected_hidden_size(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %input: !script.tensor, %batch_sizes: !script.optional<tensor>) -> !script.tuple<int, int, int> {
    %0 = script.constant none : !script.none
    %1 = aten.__isnot__(%batch_sizes, %0) : i1
    %mini_batch = scf.if %1 -> (i64) {
      %batch_sizes1 = script.cast(%batch_sizes) : !script.tensor
      %2 = script.constant 0 : i64
      %3 = script.constant 0 : i64
      %4 = aten.select(%batch_sizes1, %2, %3) : !script.tensor
      %mini_batch0 = aten.Int(%4) : i64
      scf.yield %mini_batch0 : i64
    } else {
      %batch_first = script.getattr %self["batch_first"] : i1
      %mini_batch1 = scf.if %batch_first -> (i64) {
        %5 = script.constant 0 : i64
        %mini_batch1_1 = aten.size(%input, %5) : i64
        scf.yield %mini_batch1_1 : i64
      } else {
        %6 = script.constant 1 : i64
        %mini_batch1_2 = aten.size(%input, %6) : i64
        scf.yield %mini_batch1_2 : i64
      }
      scf.yield %mini_batch1 : i64
    }
    %bidirectional = script.getattr %self["bidirectional"] : i1
    %num_directions = scf.if %bidirectional -> (i64) {
      %7 = script.constant 2 : i64
      scf.yield %7 : i64
    } else {
      %8 = script.constant 1 : i64
      scf.yield %8 : i64
    }
    %num_layers = script.getattr %self["num_layers"] : i64
    %9 = aten.mul(%num_layers, %num_directions) : i64
    %hidden_size = script.getattr %self["hidden_size"] : i64
    %10 = script.tuple(%9, %mini_batch, %hidden_size) : !script.tuple<int, int, int>
    func.return %10 : !script.tuple<int, int, int>
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.check_hidden_size(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %hx: !script.tensor, %expected_hidden_size: !script.tuple<int, int, int>, %msg: !script.str) -> !script.none {
    %0 = aten.size(%hx) : !script.list<int>
    %1, %2, %3 = script.unpack(%expected_hidden_size) : i64, i64, i64
    %4 = script.list(%1, %2, %3) : !script.list<int>
    %5 = aten.ne(%0, %4) : i1
    scf.if %5 {
      %6 = aten.size(%hx) : !script.list<int>
      %7 = aten.list(%6) : !script.list<int>
      %8 = aten.format(%msg, %expected_hidden_size, %7) : !script.str
      script.raise "RuntimeError"(%8)
    } else {
    }
    %9 = script.constant none : !script.none
    func.return %9 : !script.none
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.LSTM.forward(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.LSTM>, %x: !script.tensor) -> !script.tensor {
    %0 = script.getattr %self["_all_weight_values"] : !script.object<@torch.nn.modules.container.ModuleList>
    %1 = script.getattr %0["0"] : !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.PackedParameter>
    %param = script.getattr %1["param"] : !script.tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>
    %2 = script.constant 1 : i64
    %3 = aten.size(%x, %2) : i64
    %max_batch_size = aten.prim.NumToTensor(%3) : !script.tensor
    %4 = aten.Int(%max_batch_size) : i64
    %5 = script.constant 1 : i64
    %6 = script.constant 3 : i64
    %7 = script.list(%5, %4, %6) : !script.list<int>
    %8 = script.constant 6 : i64
    %9 = script.constant none : !script.none
    %10 = script.constant "cpu" : !script.device
    %11 = script.constant false : i1
    %hx = aten.zeros(%7, dtype = %8, layout = %9, device = %10, pin_memory = %11) : !script.tensor
    %12 = script.list(%hx, %hx) : !script.list<tensor>
    %13 = script.list(%param) : !script.list<tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>>
    %14 = script.constant true : i1
    %15 = script.constant 1 : i64
    %16 = script.constant 0.0 : f64
    %17 = script.constant false : i1
    %18 = script.constant false : i1
    %19 = script.constant false : i1
    %20 = script.constant 12 : i64
    %21 = script.constant true : i1
    %22, %23, %24 = aten.quantized_lstm(%x, %12, %13, %14, %15, %16, %17, %18, %19, dtype = %20, use_dynamic = %21) : !script.tensor, !script.tensor, !script.tensor
    func.return %22 : !script.tensor
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell.forward(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.rnn.GRUCell>, %input: !script.tensor) -> !script.tensor {
    %0 = script.getattr %self["_packed_weight_hh"] : !script.tuple<tensor, tensor, optional<tensor>>
    %1 = script.getattr %self["_packed_weight_ih"] : !script.tuple<tensor, tensor, optional<tensor>>
    %2 = script.constant 0 : i64
    %3 = aten.size(%input, %2) : i64
    %4 = aten.prim.NumToTensor(%3) : !script.tensor
    %5 = aten.Int(%4) : i64
    %6 = script.constant 2 : i64
    %7 = script.list(%5, %6) : !script.list<int>
    %8 = script.constant 6 : i64
    %9 = script.constant none : !script.none
    %10 = script.constant "cpu" : !script.device
    %11 = script.constant false : i1
    %hx = aten.zeros(%7, dtype = %8, layout = %9, device = %10, pin_memory = %11) : !script.tensor
    %12 = script.constant @c0 : !script.tensor
    %13 = script.constant @c1 : !script.tensor
    %14 = aten.quantized.quantized_gru_cell_dynamic(%input, %hx, %1, %0, %12, %13) : !script.tensor
    func.return %14 : !script.tensor
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.linear.Linear.forward(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.linear.Linear>, %argument: !script.tensor) -> !script.tensor {
    %0 = script.getattr %self["_packed_params"] : !script.object<@torch.ao.nn.quantized.modules.linear.LinearPackedParams>
    %1 = script.getattr %0["_packed_params"] : !script.tuple<tensor, tensor, optional<tensor>>
    %2 = script.constant true : i1
    %Y = aten.quantized.linear_dynamic(%argument, %1, %2) : !script.tensor
    %3 = script.constant 6 : i64
    %4 = aten.to(%Y, %3) : !script.tensor
    func.return %4 : !script.tensor
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear.forward(%self: !script.object<@torch.ao.nn.quantized.dynamic.modules.linear.___torch_mangle_1.Linear>, %argument: !script.tensor) -> !script.tensor {
    %0 = script.getattr %self["_packed_params"] : !script.object<@torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams>
    %1 = script.getattr %0["_packed_params"] : !script.tuple<tensor, tensor, optional<tensor>>
    %Y = aten.quantized.linear_dynamic_fp16(%argument, %1) : !script.tensor
    %2 = script.constant 6 : i64
    %3 = aten.to(%Y, %2) : !script.tensor
    func.return %3 : !script.tensor
  }
  func.func private @torch.nn.modules.container.ModuleList.__len__(%self: !script.object<@torch.nn.modules.container.ModuleList>) -> i64 {
    %0 = script.constant 1 : i64
    func.return %0 : i64
  }
  func.func private @torch.ao.nn.quantized.modules.linear.LinearPackedParams._weight_bias(%self: !script.object<@torch.ao.nn.quantized.modules.linear.LinearPackedParams>) -> !script.tuple<tensor, optional<tensor>> {
    %dtype = script.getattr %self["dtype"] : i64
    %0 = script.constant 12 : i64
    %1 = aten.eq(%dtype, %0) : i1
    %2 = scf.if %1 -> (!script.tuple<tensor, optional<tensor>>) {
      %3 = script.getattr %self["_packed_params"] : !script.tuple<tensor, tensor, optional<tensor>>
      script.unsupported "quantized::linear_unpack"()
      %4 = script.undefined() : !script.tuple<tensor, optional<tensor>>
      scf.yield %4 : !script.tuple<tensor, optional<tensor>>
    } else {
      %dtype0 = script.getattr %self["dtype"] : i64
      %5 = script.constant 5 : i64
      %6 = aten.eq(%dtype0, %5) : i1
      %7 = scf.if %6 -> (!script.tuple<tensor, optional<tensor>>) {
        %8 = script.getattr %self["_packed_params"] : !script.tuple<tensor, tensor, optional<tensor>>
        script.unsupported "quantized::linear_unpack_fp16"()
        %9 = script.undefined() : !script.tuple<tensor, optional<tensor>>
        scf.yield %9 : !script.tuple<tensor, optional<tensor>>
      } else {
        %10 = script.constant "Unsupported dtype on dynamic quantized linear!" : !script.str
        script.raise "RuntimeError"(%10)
        %11 = script.undefined() : !script.tuple<tensor, optional<tensor>>
        scf.yield %11 : !script.tuple<tensor, optional<tensor>>
      }
      scf.yield %7 : !script.tuple<tensor, optional<tensor>>
    }
    func.return %2 : !script.tuple<tensor, optional<tensor>>
  }
  func.func private @torch.ao.nn.quantized.modules.linear.LinearPackedParams.set_weight_bias(%self: !script.object<@torch.ao.nn.quantized.modules.linear.LinearPackedParams>, %weight: !script.tensor, %bias: !script.optional<tensor>) -> !script.none {
    %dtype = script.getattr %self["dtype"] : i64
    %0 = script.constant 12 : i64
    %1 = aten.eq(%dtype, %0) : i1
    scf.if %1 {
      script.unsupported "quantized::linear_prepack"()
      %2 = script.undefined() : !script.tuple<tensor, tensor, optional<tensor>>
      script.setattr %self["_packed_params"] = %2
    } else {
      %dtype1 = script.getattr %self["dtype"] : i64
      %3 = script.constant 5 : i64
      %4 = aten.eq(%dtype1, %3) : i1
      scf.if %4 {
        script.unsupported "quantized::linear_prepack_fp16"()
        %5 = script.undefined() : !script.tuple<tensor, tensor, optional<tensor>>
        script.setattr %self["_packed_params"] = %5
      } else {
        %6 = script.constant "Unsupported dtype on dynamic quantized linear!" : !script.str
        script.raise "RuntimeError"(%6)
      }
    }
    %7 = script.constant none : !script.none
    func.return %7 : !script.none
  }
  func.func private @torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams._weight_bias(%self: !script.object<@torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams>) -> !script.tuple<tensor, optional<tensor>> {
    %dtype = script.getattr %self["dtype"] : i64
    %0 = script.constant 12 : i64
    %1 = aten.eq(%dtype, %0) : i1
    %2 = scf.if %1 -> (!script.tuple<tensor, optional<tensor>>) {
      %3 = script.getattr %self["_packed_params"] : !script.tuple<tensor, tensor, optional<tensor>>
      script.unsupported "quantized::linear_unpack"()
      %4 = script.undefined() : !script.tuple<tensor, optional<tensor>>
      scf.yield %4 : !script.tuple<tensor, optional<tensor>>
    } else {
      %dtype0 = script.getattr %self["dtype"] : i64
      %5 = script.constant 5 : i64
      %6 = aten.eq(%dtype0, %5) : i1
      %7 = scf.if %6 -> (!script.tuple<tensor, optional<tensor>>) {
        %8 = script.getattr %self["_packed_params"] : !script.tuple<tensor, tensor, optional<tensor>>
        script.unsupported "quantized::linear_unpack_fp16"()
        %9 = script.undefined() : !script.tuple<tensor, optional<tensor>>
        scf.yield %9 : !script.tuple<tensor, optional<tensor>>
      } else {
        %10 = script.constant "Unsupported dtype on dynamic quantized linear!" : !script.str
        script.raise "RuntimeError"(%10)
        %11 = script.undefined() : !script.tuple<tensor, optional<tensor>>
        scf.yield %11 : !script.tuple<tensor, optional<tensor>>
      }
      scf.yield %7 : !script.tuple<tensor, optional<tensor>>
    }
    func.return %2 : !script.tuple<tensor, optional<tensor>>
  }
  func.func private @torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams.set_weight_bias(%self: !script.object<@torch.ao.nn.quantized.modules.linear.___torch_mangle_0.LinearPackedParams>, %weight: !script.tensor, %bias: !script.optional<tensor>) -> !script.none {
    %dtype = script.getattr %self["dtype"] : i64
    %0 = script.constant 12 : i64
    %1 = aten.eq(%dtype, %0) : i1
    scf.if %1 {
      script.unsupported "quantized::linear_prepack"()
      %2 = script.undefined() : !script.tuple<tensor, tensor, optional<tensor>>
      script.setattr %self["_packed_params"] = %2
    } else {
      %dtype1 = script.getattr %self["dtype"] : i64
      %3 = script.constant 5 : i64
      %4 = aten.eq(%dtype1, %3) : i1
      scf.if %4 {
        script.unsupported "quantized::linear_prepack_fp16"()
        %5 = script.undefined() : !script.tuple<tensor, tensor, optional<tensor>>
        script.setattr %self["_packed_params"] = %5
      } else {
        %6 = script.constant "Unsupported dtype on dynamic quantized linear!" : !script.str
        script.raise "RuntimeError"(%6)
      }
    }
    %7 = script.constant none : !script.none
    func.return %7 : !script.none
  }
  func.func private @torch.ao.nn.quantized.dynamic.modules.rnn._apply_permutation(%tensor: !script.tensor, %permutation: !script.tensor, %dim: i64) -> !script.tensor {
    %0 = aten.index_select(%tensor, %dim, %permutation) : !script.tensor
    func.return %0 : !script.tensor
  }
}

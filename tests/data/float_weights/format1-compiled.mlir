builtin.module attributes {script.frozen, script.training = #script.literal<[false, true]>, script.format = 1 : i64, script.weights = #script.literal<"format1-compiled.mlir.8b6f27712cf7ecdf.safetensors">, script.weights_sha256 = "8b6f27712cf7ecdf680a3f542e5c6a4798ba2c89638a52daf10c46d6c1155959"} {
  script.class module @Layers {
  }
  script.object root @self : @Layers {
  }
  func.func @forward(%x: !script.tensor) -> !script.tensor attributes {script.signature = #script.literal<("forward", ["x"], {})>} {
    %0 = func.call @segment(%x) : (!script.tensor) -> !script.tensor
    func.return %0 : !script.tensor
  }
  func.func private @segment(%x: !script.tensor) -> !script.tensor attributes {script.backend = "native"} {
    %0 = script.constant 1 : i64
    %1 = script.constant 3 : i64
    %2 = script.constant 6 : i64
    %3 = script.constant none : !script.none
    %4 = script.constant "cpu" : !script.device
    %5 = script.constant false : i1
    %6 = script.constant [((dense<f32[12, 4] = "0x000000400000e2c20000d842000010c2000004c2000024c200000c42000048420000dec200005cc200006442000008420000d2420000f0c1000096c20000d4c20000b84100002c420000c8420000de4200004c420000f4420000dac20000a841000054c2000088c2000060c200007041000030c20000ee420000e44200000442000080bf0000a6c20000c8c2000070c20000ca420000d0420000d84100000842000030c20000c4c200000c420000fe42000018c20000fec2000080c10000a0c1">, dense<f32[1] = [0.0045032254]>, dense<f32[12] = [0.27678967, 0.27914384, -0.48463637, 0.45586276, 0.34734234, 0.028956546, -0.21216331, 0.04286818, -0.426997, -0.18160652, -0.013515748, 0.044717174]>), (dense<f32[12, 3] = "0x0000b6c2000004420000da4200007c42000044c20000e0c2000088c20000c8c20000f0c10000e0c10000964200005cc20000fe42000092420000f8c200008cc200008041000024c20000de42000080400000a8c20000dec20000e841000030410000f6420000a84200008a420000c0c0000086c200009c420000704100009ec2000044c2000080c20000aac20000c841">, dense<f32[1] = [0.0044265348]>, dense<f32[12] = [-0.105554044, -0.4709088, 0.10921446, 0.31580752, -0.043051254, 0.06672847, 0.48339078, 0.41117078, -0.13690944, 0.29077244, 0.38420865, 0.5354411]>), 128)] : !script.list<tuple<tuple<tensor, tensor, optional<tensor>>, tuple<tensor, tensor, optional<tensor>>, int>>
    %7 = script.constant true : i1
    %8 = script.constant 0.0 : f64
    %9 = script.constant 12 : i64
    %10 = script.constant 0 : i64
    %11 = script.constant -1 : i64
    %12 = script.constant 2 : i64
    %13 = script.constant (dense<f32[6, 3] = [115.0, -113.0, 127.0, 121.0, -76.0, -54.0, -119.0, 74.0, 104.0, -50.0, -115.0, 88.0, 47.0, -101.0, 88.0, -127.0, -27.0, 47.0]>, dense<f32[1] = [0.0053826114]>, dense<f32[6] = [0.40741646, 0.024371078, 0.618339, 0.009430863, 0.046331186, -0.49237347]>) : !script.tuple<tensor, tensor, optional<tensor>>
    %14 = script.constant (dense<f32[6, 2] = [111.0, -90.0, -40.0, 16.0, 18.0, -121.0, -128.0, 93.0, -34.0, -94.0, 97.0, -29.0]>, dense<f32[1] = [0.0053442726]>, dense<f32[6] = [0.40502042, -0.24965686, 0.028882392, -0.56665534, 0.06379297, 0.65169245]>) : !script.tuple<tensor, tensor, optional<tensor>>
    %15 = script.constant dense<f32[6] = [1.2184635, -0.65426254, -1.0123892, 0.6104698, -0.50114566, 0.048077654]> : !script.tensor
    %16 = script.constant dense<f32[6] = [-0.035043277, 1.6776136, -0.09571197, 0.42600417, -0.75389636, -0.03302756]> : !script.tensor
    %17 = script.constant (dense<f32[150, 2] from "constant">, dense<f32[150] = "0xf86dac3be3a1a23b1621aa3ba92c343a5878123be3d1743bd1fdce3adffe6e3baabf903b823b903beb3ca23baf48473b8396993ad5068b3b0999903911d7b33bc625863b510e623b9f3aa83be8ce893b9a32ad3b0730483b9b91703b9b1cc33a3559b23b9827b03b1c816c3b3309ad3b2df8793b4380793bce3d6c3a6c18a33b4275223b1698243bb6f1ae3b6bf0533b0ce15b3b6176b53bb9d2493b9451973bf3128f3b6469aa398315b53b548bd43a69c8913b790d2c3b8549ad3b2738a63be8fe8a3b8ded8e3bd27c533bb0f9c03aa07fe83a6b8e923bce17353bbc7c813bb8a4a83bf4bd193a1409b33b403baa3b30e35a3b12bdb03b548cdf3a20c4e43a1a55fc3a4bd2803b66a4b23b684fa53bfc08a53bd1088c3b9207043b3220643b3e70203b01034b3b6fe9943bae009b3b3b9d763b5fe34d3b9cae0d3be29e873ba6085a3b0fecb03b3d834c3b6283af3b9b13903bbb33873baf87223bd0023f3b88ba883befe3793be33fa63a2c86753b853c953bcd6b983bba09893bc5a1ab3b17796f3bf9f1513be0db943bf7c99f3b9c1f803b9126993bedf5a83bc19ba53bbce88c3bd02e823bf4ca763bded1613bd736a53b5c1f5a3bb5bb633bdae4a53b223a333b71c5b03bb7a44e3ba615063b8769483be6c3783b6b03173b3107823be8e79b3b0f9a9d3b732cb13b46d6893b766bf6398a10b13b514c753bdd69b13bc6289f3bc812303bbfdf9e3b2d26a13b48639f3b28bc923b4048b03bbcb1df3af9be903b56add83ab0cb7b3b5d1ba23b6d389b3b1e95633b776aff3a6c26953b754ead3bdf25813bb4d6423bc277c83a4019ac3b53c42d3b">, dense<f32[150] = "0x29d73d3e441530bf0848ef3e33e2fc3e37939b3deba313bdf642983ee00c07bfa94f13bf8508243f2f2b0ebf105bfabec35907bfc3590abe770eda3e967792be97ab0a3c0cdf0b3e2543433d003086beff7a06bdda9e253e747abd3ea3ef23bf6f4457be33c287be75bb133f98212bbd3051133d33c20d3ea3ea1e3f1e314bbec0abbdbeb4c28e3e0b76f4bec167893eca9f123d98e3073f92b1033e23c23bbe2838383e74f153bd6dd34abea557f7bd74d9103ea0b7adbd548f8ebe40c82b3ff79dd43e3f7825be250a1cbffd63203f830845bec187a23c55b1a8be336ee33da4be1dbf56ec44becbf42e3fbc01a6bd9b23663e02ee203f891dedbe7a26debe0fd0c93efffa203fb8382dbfcd17b93e843b27bfa777263f10f127bf7021d6bd1209a23ef1343e3ee779ae3d93f68abe4273303f4a682bbf973bf33e72c430bfa3940d3ef130f53d8fa8673ee91e53bedfbc073f3f1f803eda49883e915428bfccb705bfae42433e3c6e433e50ef673d561a2bbf2169273fcde6c2be340c003f5706c23ec365dcbe48f19f3e3552d13e96af63be76535b3e7811133fc2c5073ffa9a1bbf5b9d10bf7932c5bdf09f1f3fd9b1b9be448e12be08efa7bc9447f33d9990e63e81190ebfb60021bfd6d0603df0f72e3f9ab6ae3ee7e4093fd7906dbe603109be1a94623e01a734bf6cbb1c3f71acde3e698933be5309353e746e97be6611babe0dd82bbeacc6ffbedf54143f1cfa183f87f11f3ed97ca4be09c9533ee980cfbd046b1cbeab41263f7c8113bfe8b60abffd7b2bbf766e14bfc722fd3e0168163f9318a83c45d08abe732bd53d64fcc23d2a4cf33e">) : !script.tuple<tensor, tensor, optional<tensor>>
    %18 = script.constant (dense<f32[2, 150] from "constant_1">, dense<f32[1] = [1.0]>, dense<f32[2] = [-0.04461629, -0.028542519]>) : !script.tuple<tensor, tensor, optional<tensor>>
    %19 = aten.size(%x, %0) : i64
    %20 = script.list(%0, %19, %1) : !script.list<int>
    %hx = aten.zeros(%20, dtype = %2, layout = %3, device = %4, pin_memory = %5) : !script.tensor
    %21 = script.list(%hx, %hx) : !script.list<tensor>
    %22, %23, %24 = aten.quantized_lstm(%x, %21, %6, %7, %0, %8, %5, %5, %5, dtype = %9, use_dynamic = %7) : !script.tensor, !script.tensor, !script.tensor
    %input = aten.select(%22, %10, %11) : !script.tensor
    %25 = aten.size(%input, %10) : i64
    %26 = script.list(%25, %12) : !script.list<int>
    %hx_1 = aten.zeros(%26, dtype = %2, layout = %3, device = %4, pin_memory = %5) : !script.tensor
    %argument = aten.quantized.quantized_gru_cell_dynamic(%input, %hx_1, %13, %14, %15, %16) : !script.tensor
    %Y = aten.quantized.linear_dynamic(%argument, %17, %7) : !script.tensor
    %argument_1 = aten.to(%Y, %2) : !script.tensor
    %Y_1 = aten.quantized.linear_dynamic_fp16(%argument_1, %18) : !script.tensor
    %27 = aten.to(%Y_1, %2) : !script.tensor
    func.return %27 : !script.tensor
  }
}

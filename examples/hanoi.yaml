# tachava run -f examples/hanoi.yaml --model "sim:error=0.0022,traps=0.001,seed=1"
domain: hanoi
options: {disks: 12}

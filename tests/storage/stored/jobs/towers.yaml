domain: hanoi
options: {disks: 4}

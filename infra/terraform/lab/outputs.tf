output "contract_version" {
  value = 1
}

output "bastion" {
  value = {
    address  = local.bastion_address
    port     = var.bastion_port
    user     = "root"
    host_key = var.host_public_key
  }
}

output "hosts" {
  value = [
    for index, name in local.names : {
      role            = split("-", name)[0]
      transport       = "ssh"
      address         = "${local.subnet}.${index + 2}"
      port            = 22
      private_address = "${local.subnet}.${index + 2}"
      user            = "root"
      host_key        = var.host_public_key
      work_dir        = "${local.dir}/${name}/work"
      instance_type   = "lab"
    }
  ]
}

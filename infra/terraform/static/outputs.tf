output "contract_version" {
  value = 1
}

output "bastion" {
  value = var.bastion == null ? null : merge(var.bastion, { user = local.bastion_user })
}

output "hosts" {
  value = [
    for host in concat(
      [for each in local.target : merge(each, { role = "target" })],
      [for each in coalescelist(local.generators, local.target) : merge(each, { role = "generator" })],
      [for each in local.builder : merge(each, { role = "builder" })],
      ) : {
      role            = host.role
      transport       = "ssh"
      address         = host.address
      port            = host.port
      private_address = coalesce(host.private_address, length(local.generators) == 0 ? "127.0.0.1" : host.address)
      user            = coalesce(host.user, var.user)
      host_key        = trimspace(host.host_key)
      work_dir        = local.work_dir
      instance_type   = host.instance_type
    }
  ]
}

output "hourly_cost" {
  value = var.hourly_cost
}

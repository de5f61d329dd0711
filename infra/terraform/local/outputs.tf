output "contract_version" {
  value = 1
}

output "bastion" {
  value = null
}

output "hosts" {
  value = [
    for role in ["target", "generator"] : {
      role            = role
      transport       = "local"
      address         = "127.0.0.1"
      private_address = "127.0.0.1"
      user            = null
      host_key        = null
      work_dir        = terraform_data.work_dir.output.path
    }
  ]
}

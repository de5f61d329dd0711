# Machines that already exist. The operator's own identity is used twice in a lease: to mark each
# machine as held and let the lease's key in, and to undo that.

terraform {
  required_version = ">= 1.5"
}

locals {
  entry      = try(var.machines[var.slot], null)
  spare      = try(local.entry.generators, [])
  generators = slice(local.spare, 0, min(var.generators, length(local.spare)))
  target     = try([local.entry.target], [])
  builder    = try(local.entry.builder[*], [])
  hosts      = concat(local.target, local.generators, local.builder)
  work_dir   = "${var.work_dir}/${var.lease_id}"

  bastion_user = try(coalesce(var.bastion.user, var.user), "")
  common = {
    LEASE_ID        = var.lease_id
    EXPIRES_AT      = var.expires_at
    WORK_DIR        = local.work_dir
    IDENTITY_FILE   = var.identity_file
    BASTION_ADDRESS = try(var.bastion.address, "")
    BASTION_PORT    = try(var.bastion.port, "")
    BASTION_USER    = local.bastion_user
    BASTION_KEY     = try(trimspace(var.bastion.host_key), "")
  }
  on_hosts = [
    for host in local.hosts : {
      KIND     = "host"
      ADDRESS  = host.address
      PORT     = host.port
      LOGIN    = coalesce(host.user, var.user)
      HOST_KEY = trimspace(host.host_key)
      OPTIONS  = "restrict"
    }
  ]
  # On the bastion, the lease's key opens tunnels to its own machines and runs nothing.
  on_bastion = var.bastion == null ? [] : [{
    KIND     = "bastion"
    ADDRESS  = var.bastion.address
    PORT     = var.bastion.port
    LOGIN    = local.bastion_user
    HOST_KEY = trimspace(var.bastion.host_key)
    OPTIONS = join(",", concat(
      ["restrict,port-forwarding,command=\"false\",permitlisten=\"localhost:1\""],
      [for host in local.hosts : "permitopen=\"[${host.address}]:${host.port}\""],
    ))
  }]
  visits = [for visit in concat(local.on_hosts, local.on_bastion) : merge(local.common, visit)]
}

resource "terraform_data" "enough_machines" {
  lifecycle {
    precondition {
      condition     = local.entry != null
      error_message = "Every entry of `machines` is in use. The fleet's limit on leases must not be more than ${length(var.machines)}."
    }

    precondition {
      condition     = local.entry == null || var.generators <= max(1, length(local.spare))
      error_message = "${var.generators} generator hosts are wanted, and entry ${var.slot} of `machines` has ${length(local.spare)}."
    }
  }
}

# Terraform skips the destroy step of a resource whose creation failed, so this one undoes a hold
# that was cut short. It may fail, or a mistyped address would make a lease that can never end.
resource "terraform_data" "attempt" {
  count      = length(local.visits)
  depends_on = [terraform_data.enough_machines]
  input      = local.visits[count.index]

  provisioner "local-exec" {
    when        = destroy
    on_failure  = continue
    command     = "sh \"$MODULE/visit.sh\" release"
    environment = merge(self.input, { MODULE = path.module })
  }
}

resource "terraform_data" "hold" {
  count = length(local.visits)
  input = terraform_data.attempt[count.index].output

  provisioner "local-exec" {
    command     = "sh \"$MODULE/visit.sh\" hold"
    environment = merge(self.input, { MODULE = path.module, PUBLIC_KEY = trimspace(var.public_key) })
  }

  # After the expiry, a machine that is out of reach has let go by itself.
  provisioner "local-exec" {
    when        = destroy
    command     = "sh \"$MODULE/visit.sh\" release || [ $(date +%s) -gt $(date -d \"$EXPIRES_AT\" +%s) ]"
    environment = merge(self.input, { MODULE = path.module })
  }
}

# Network namespaces on a bridge, each with its own sshd, behind a bastion on loopback.

terraform {
  required_version = ">= 1.5"
}

locals {
  dir = "${var.lab_root}/${var.lease_id}"
  names = concat(
    var.with_target ? ["target"] : [],
    [for index in range(var.generators) : "generator-${index + 1}"],
    var.with_target && var.builder ? ["builder"] : [],
  )
  # From the range set aside for benchmarks (RFC 2544). It exists only inside the namespaces.
  subnet          = "198.18.0"
  bastion_address = join(".", concat([127], [for at in [0, 2, 4] : 1 + parseint(substr(var.lease_id, at, 2), 16) % 254]))
}

# Terraform skips the destroy step of a resource whose creation failed, so this one creates nothing.
resource "terraform_data" "lease" {
  input = local.dir

  provisioner "local-exec" {
    when        = destroy
    command     = "sh \"$SCRIPT\" down \"$LAB\""
    environment = { SCRIPT = "${path.module}/lab.sh", LAB = self.input }
  }
}

# On its own, since Terraform hides all output of a step that is given a secret.
resource "terraform_data" "host_key" {
  provisioner "local-exec" {
    command     = "umask 077 && mkdir -p \"$LAB\" && printf '%s\\n' \"$KEY\" >\"$LAB/host_key\""
    environment = { LAB = terraform_data.lease.output, KEY = var.host_private_key }
  }
}

resource "terraform_data" "hosts" {
  depends_on = [terraform_data.host_key]
  # An apply that is cut short takes the daemons with it, so each apply starts them anew.
  triggers_replace = timestamp()

  provisioner "local-exec" {
    command = "sh \"$SCRIPT\" up \"$LAB\""
    environment = {
      SCRIPT          = "${path.module}/lab.sh"
      LAB             = local.dir
      NAMES           = join(" ", local.names)
      SUBNET          = local.subnet
      PUBLIC_KEY      = trimspace(var.public_key)
      EXPIRES_AT      = var.expires_at
      BASTION_ADDRESS = local.bastion_address
      BASTION_PORT    = var.bastion_port
      LOOPBACK_PORTS  = join(" ", var.loopback_ports)
    }
  }
}

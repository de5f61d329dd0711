# Added to the local module: one more resource, a file, made and removed as a test directs.

variable "control" {
  type = string
}

variable "password" {
  type    = string
  default = ""
}

output "hourly_cost" {
  value = 36
}

resource "terraform_data" "machine" {
  input = { control = var.control, lease = var.lease_id, password = var.password }

  provisioner "local-exec" {
    when        = destroy
    working_dir = self.input.control
    environment = { LEASE = self.input.lease, PASSWORD = self.input.password }
    command     = <<-SCRIPT
      echo >>destroy-began
      while [ -e hold-destroy ]; do sleep 0.1; done
      if [ -e fail-destroy ]; then echo "The machine is protected from $PASSWORD"; exit 1; fi
      rm -f "machine-$LEASE"
    SCRIPT
  }
}

resource "terraform_data" "boot" {
  depends_on = [terraform_data.machine, terraform_data.make_work_dir]

  provisioner "local-exec" {
    working_dir = var.control
    environment = { LEASE = var.lease_id, PASSWORD = var.password }
    command     = <<-SCRIPT
      touch "machine-$LEASE"
      echo "Booting with $PASSWORD and $PGPASSWORD"
      echo >>apply-began
      while [ -e hold-apply ]; do sleep 0.1; done
      if [ -e fail-apply ]; then echo "No capacity for $PASSWORD"; exit 1; fi
    SCRIPT
  }
}

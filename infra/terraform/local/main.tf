# This machine as a fleet. A lease is a folder, and every process started in it.

terraform {
  required_version = ">= 1.5"
}

locals {
  work_dir = "${var.work_root}/${var.lease_id}"
}

resource "terraform_data" "work_dir" {
  input = {
    path       = local.work_dir
    agent      = var.agent
    expires_at = var.expires_at
  }

  # Paths go by environment, so that the shell never reads them as code.
  # A worker on another machine may destroy it: that has its own agent, and no such folder.
  provisioner "local-exec" {
    when        = destroy
    command     = "[ ! -e \"$WORK_DIR\" ] || \"$${TF_VAR_agent:-$AGENT}\" clean --dir \"$WORK_DIR\""
    environment = { AGENT = self.input.agent, WORK_DIR = self.input.path }
  }
}

# Apart, because a resource whose creation was cut short is dropped without its clean-up.
resource "terraform_data" "make_work_dir" {
  provisioner "local-exec" {
    command     = "umask 077 && mkdir -p \"$WORK_DIR\""
    environment = { WORK_DIR = terraform_data.work_dir.output.path }
  }
}

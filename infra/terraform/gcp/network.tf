# A new network lets everything out, and nothing in but what these rules allow.

resource "google_compute_network" "lease" {
  name                    = local.name
  description             = local.description
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "lease" {
  name          = local.name
  description   = local.description
  network       = google_compute_network.lease.self_link
  region        = local.region
  ip_cidr_range = local.subnet
}

resource "google_compute_firewall" "members" {
  name          = "${local.name}-members"
  description   = local.description
  network       = google_compute_network.lease.self_link
  source_ranges = [local.subnet]

  allow {
    protocol = "all"
  }
}

resource "google_compute_firewall" "entrance" {
  name          = "${local.name}-entrance"
  description   = local.description
  network       = google_compute_network.lease.self_link
  source_ranges = var.allowed_cidrs
  target_tags   = ["entrance"]

  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}

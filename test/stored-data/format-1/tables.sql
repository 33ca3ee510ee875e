-- Written at 2027-01-01T10:22:36.914Z
SET foreign_key_checks = 0;

CREATE TABLE `bazaar_adverts` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `title` varchar(255) NOT NULL,
  `amount` decimal(14,2) NOT NULL,
  `currency` char(3) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
  `price` decimal(19,2) DEFAULT NULL,
  `seller_id` int(11) DEFAULT NULL,
  `expires_at` datetime(3) NOT NULL,
  `notified_expiry` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_expiry` (`expires_at`,`notified_expiry`),
  KEY `seller_id` (`seller_id`),
  CONSTRAINT `bazaar_adverts_ibfk_1` FOREIGN KEY (`seller_id`) REFERENCES `bazaar_sellers` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb4;
INSERT INTO `bazaar_adverts` (`id`, `title`, `amount`, `currency`, `price`, `seller_id`, `expires_at`, `notified_expiry`) VALUES
(1, 'Kapesní hodinky', '100.00', 'EUR', '2500.00', 1, '2027-01-31 06:52:06.436', NULL),
(2, 'Cestovní budík', '1000.00', 'JPY', '155.00', NULL, '2027-01-31 06:52:06.444', NULL),
(3, 'Pendlovky', '4500.00', 'CZK', '4500.00', 1, '2027-01-03 06:52:06.448', '2027-01-03 06:52:06.448'),
(4, 'Orloj 🕰', '12.50', 'USD', '278.13', NULL, '2027-01-31 06:52:06.489', NULL);

CREATE TABLE `bazaar_companies` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `name` varchar(255) NOT NULL,
  `email` varchar(254) NOT NULL,
  `expires_at` datetime(3) NOT NULL,
  `notified_expiry` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_expiry` (`expires_at`,`notified_expiry`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `bazaar_companies` (`id`, `name`, `email`, `expires_at`, `notified_expiry`) VALUES
(1, 'Vzorové hodinářství s.r.o.', 'hodinar@example.com', '2027-01-08 06:52:06.454', '2027-01-08 06:52:06.454'),
(2, 'Smyšlená zvonárna a.s.', 'zvony@example.com', '2027-07-20 06:52:06.456', NULL);

CREATE TABLE `bazaar_rate_lists` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `date` date NOT NULL,
  `stored_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_date` (`date`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `bazaar_rate_lists` (`id`, `date`, `stored_at`) VALUES
(1, '2000-01-03', '2027-01-01 09:42:08.448');

CREATE TABLE `bazaar_rates` (
  `list_id` int(11) NOT NULL,
  `currency` char(3) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
  `position` smallint(6) NOT NULL,
  `czk_per_unit` decimal(15,10) NOT NULL,
  PRIMARY KEY (`list_id`,`currency`),
  CONSTRAINT `bazaar_rates_ibfk_1` FOREIGN KEY (`list_id`) REFERENCES `bazaar_rate_lists` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `bazaar_rates` (`list_id`, `currency`, `position`, `czk_per_unit`) VALUES
(1, 'EUR', 0, '25.0000000000'),
(1, 'GBP', 3, '29.1250000000'),
(1, 'JPY', 1, '0.1550000000'),
(1, 'USD', 2, '22.2500000000');

CREATE TABLE `bazaar_sellers` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `name` varchar(255) NOT NULL,
  `email` varchar(254) NOT NULL,
  `advert_count` int(11) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `bazaar_sellers` (`id`, `name`, `email`, `advert_count`) VALUES
(1, 'Ukázkové starožitnosti', 'antik@example.com', 2);

CREATE TABLE `cms_admin_audit` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `actor` varchar(191) NOT NULL,
  `action` varchar(255) NOT NULL,
  `input` text NOT NULL,
  `status` smallint(6) DEFAULT NULL,
  `operation_id` char(36) DEFAULT NULL,
  `created_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_actor` (`actor`,`id`),
  KEY `by_time` (`created_at`)
) ENGINE=InnoDB AUTO_INCREMENT=17 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_admin_audit` (`id`, `actor`, `action`, `input`, `status`, `operation_id`, `created_at`) VALUES
(1, 'admin', 'POST /admin/bazaar/adverts', '{"fields":["title","amount","currency"]}', 201, '591f1b2b-5a87-4656-9416-18d0d38ef649', '2027-01-01 06:52:06.485'),
(2, 'admin', 'POST /admin/tasks/pause', '{"task":"host/paused"}', 200, 'b5f6d17c-afc6-4f17-baa6-00e6a112775e', '2027-01-01 09:32:06.717'),
(3, 'admin', 'POST /admin/tasks/pause', '{"task":"host/long"}', 200, '3055ca4d-b8a2-4d7c-bfec-2434295e19a8', '2027-01-01 09:32:06.744'),
(4, 'admin', 'POST /admin/tasks/run', '{"task":"bazaar/rate/update"}', 200, '246f286f-75b9-4279-9d65-39d269bdd298', '2027-01-01 09:42:08.431'),
(5, 'admin', 'POST /admin/tasks/run', '{"task":"eshop/product-import/run"}', 200, 'cff46308-abff-4044-bd7f-3cb7cf4b4bf9', '2027-01-01 09:42:08.467'),
(6, 'admin', 'POST /admin/tasks/run', '{"task":"eshop/feed/generate"}', 200, '8ac88e72-f187-438f-b8d3-7b5ebd2e22f6', '2027-01-01 09:42:08.483'),
(7, 'admin', 'POST /admin/tasks/run', '{"task":"payment/schedule/run"}', 200, '42b5764f-0c33-4a6c-a029-94617f08a3d3', '2027-01-01 09:42:08.530'),
(8, 'admin', 'POST /admin/tasks/run', '{"task":"system/account/purge"}', 200, '889848fb-b5f7-45b0-8f14-10daf5d58418', '2027-01-01 09:42:08.582'),
(9, 'admin', 'POST /admin/tasks/run', '{"task":"system/account/purge"}', 200, '7b27ed60-60de-4faa-a9ab-1abce141e8a9', '2027-01-01 09:42:08.604'),
(10, 'admin', 'POST /admin/ledger/3/retry', '{}', 200, 'fe1200bc-9e82-4207-8e3d-5553e278a614', '2027-01-01 09:42:09.062'),
(11, 'admin', 'POST /admin/notifications/1/read', '{}', 200, '32c85eac-4a02-4555-abdd-656b26850fb7', '2027-01-01 09:42:09.070'),
(12, 'admin', 'POST /admin/queues/pause', '{"type":"host.paused"}', 200, '3d31156a-2ea8-4bbf-9544-868f8cf59ecd', '2027-01-01 09:42:09.191'),
(13, 'admin', 'POST /admin/tasks/resume', '{"task":"host/long"}', 200, '78eaeb59-36bf-45ef-a2b5-aed97e7b261b', '2027-01-01 09:42:09.218'),
(14, 'admin', 'POST /admin/eshop/orders', '{"fields":["buyerName","buyerAddress","buyerEmail","lines"]}', 201, '5903843b-4c2c-4e4d-a3c6-8ce65155da3d', '2027-01-01 10:22:36.834'),
(15, 'admin', 'POST /admin/payment/payments', '{"fields":["provider","providerId","orderId","amount"]}', 201, 'd9350095-024a-460c-a54f-61e3c1d486a8', '2027-01-01 10:22:36.868'),
(16, 'admin', 'POST /admin/eshop/orders', '{"fields":["buyerName","buyerAddress","buyerEmail","lines"]}', 201, '7647475e-5564-4054-a236-30f7dee1eb41', '2027-01-01 10:22:36.896');

CREATE TABLE `cms_alarms` (
  `kind` varchar(10) NOT NULL,
  `subject` varchar(191) NOT NULL,
  `mark` varchar(30) NOT NULL,
  `raised_at` datetime(3) NOT NULL,
  PRIMARY KEY (`kind`,`subject`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_alarms` (`kind`, `subject`, `mark`, `raised_at`) VALUES
('task', 'bazaar/advert/recount-prices', '2027-01-01T09:42:06.881Z', '2027-01-01 10:22:36.201'),
('task', 'eshop/order/expire', '2027-01-01T09:42:06.960Z', '2027-01-01 10:22:36.210'),
('task', 'eshop/product-import/run', '2027-01-01T09:42:08.477Z', '2027-01-01 10:22:36.219'),
('task', 'host/long', 'never', '2027-01-01 10:22:36.227'),
('task', 'host/tick', '2027-01-01T09:42:06.973Z', '2027-01-01 10:22:36.232'),
('task', 'payment/document/generate', '2027-01-01T09:42:07.076Z', '2027-01-01 10:22:36.245'),
('task', 'payment/gateway/probe-activation', 'never', '2027-01-01 10:22:36.258');

CREATE TABLE `cms_core_migrations` (
  `name` varchar(191) NOT NULL,
  `applied_at` datetime(3) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_core_migrations` (`name`, `applied_at`) VALUES
('admin', '2027-01-01 06:52:06.035'),
('cron', '2027-01-01 06:52:06.022'),
('jobs', '2027-01-01 06:52:06.030');

CREATE TABLE `cms_cron_claims` (
  `task` varchar(191) NOT NULL,
  `scheduled_for` datetime(3) NOT NULL,
  `claimed_at` datetime(3) NOT NULL,
  PRIMARY KEY (`task`,`scheduled_for`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_cron_claims` (`task`, `scheduled_for`, `claimed_at`) VALUES
('host/long', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.474');

CREATE TABLE `cms_cron_locks` (
  `name` varchar(191) NOT NULL,
  `kind` varchar(10) NOT NULL,
  `owner` char(36) NOT NULL,
  `holder` varchar(255) NOT NULL,
  `connection_id` bigint(20) unsigned DEFAULT NULL,
  `acquired_at` datetime(3) NOT NULL,
  `renewed_at` datetime(3) NOT NULL,
  `expires_at` datetime(3) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_cron_locks` (`name`, `kind`, `owner`, `holder`, `connection_id`, `acquired_at`, `renewed_at`, `expires_at`) VALUES
('cron.host.long', 'lock', '3f4f0367-d7ad-49e5-993a-38a4f90a44a5', 'system (catch-up) on shop-1:20412', 9, '2027-01-01 10:22:36.631', '2027-01-01 10:22:36.631', '2027-01-01 10:27:36.631'),
('payment.gateway.probeactivation', 'guard', '5991458a-f2a7-47a5-ad8c-6d17511de45e', 'system on shop-1:20412', NULL, '2027-01-01 10:22:36.796', '2027-01-01 10:22:36.796', '2027-01-01 10:32:36.796'),
('system.account.purge', 'guard', 'cd2605f0-9575-463c-b40f-db0e59a1ef6c', 'admin on shop-1:20412', NULL, '2027-01-01 09:42:08.598', '2027-01-01 09:42:08.598', '2027-01-02 05:42:08.598');

CREATE TABLE `cms_cron_runs` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `task` varchar(191) NOT NULL,
  `triggered_by` varchar(20) NOT NULL,
  `actor` varchar(191) NOT NULL,
  `instance` varchar(191) NOT NULL,
  `operation_id` char(36) DEFAULT NULL,
  `lock_name` varchar(191) DEFAULT NULL,
  `lock_owner` char(36) DEFAULT NULL,
  `scheduled_for` datetime(3) DEFAULT NULL,
  `started_at` datetime(3) NOT NULL,
  `finished_at` datetime(3) DEFAULT NULL,
  `status` varchar(20) NOT NULL,
  `result` text DEFAULT NULL,
  `message` varchar(1000) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_task` (`task`,`id`),
  KEY `by_status` (`status`,`id`),
  KEY `by_task_status` (`task`,`status`,`id`),
  KEY `by_start` (`started_at`)
) ENGINE=InnoDB AUTO_INCREMENT=34 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_cron_runs` (`id`, `task`, `triggered_by`, `actor`, `instance`, `operation_id`, `lock_name`, `lock_owner`, `scheduled_for`, `started_at`, `finished_at`, `status`, `result`, `message`) VALUES
(1, 'host/review', 'cli', 'system', 'shop-1:20412', '35bd5a68-8482-4260-8245-e097748b8dc4', 'cron.host.review', '1fd70d70-62f5-481f-b4f2-23308e7a2513', NULL, '2027-01-01 06:52:06.517', '2027-01-01 06:52:06.606', 'ok', '{"processed":0,"failed":1,"permanentErrors":2,"passedOver":0,"outOfTime":false}', NULL),
(2, 'host/review', 'cli', 'system', 'shop-1:20412', '3a455bb0-af05-4be7-8316-8d7ed6868e8f', 'cron.host.review', 'e006c4f1-5547-4f65-aaaf-3afad18c0ed7', NULL, '2027-01-01 06:54:06.615', '2027-01-01 06:54:06.653', 'ok', '{"processed":0,"failed":1,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(3, 'host/review', 'cli', 'system', 'shop-1:20412', '8ca62420-19d5-41c5-b8d7-97b5c04a326f', 'cron.host.review', '8f2c0919-ce54-47b1-b07d-15cf604200c8', NULL, '2027-01-01 07:00:06.660', '2027-01-01 07:00:06.682', 'ok', '{"processed":0,"failed":1,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(4, 'host/review', 'cli', 'system', 'shop-1:20412', '77e01434-ca4c-4a0b-9214-bf0473d953a8', 'cron.host.review', '28117693-84a1-44fe-b696-a15e7dea61d5', NULL, '2027-01-01 07:31:06.692', '2027-01-01 07:31:06.703', 'ok', '{"processed":0,"failed":1,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(5, 'bazaar/advert/recount-prices', 'catch-up', 'system', 'shop-1:20412', 'a402c215-de9f-46f6-9c46-fba76d53484c', 'cron.bazaar.advert.recountprices', '1c1e7d29-ef9c-4237-b988-bba961354ee0', '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.865', '2027-01-01 09:42:06.877', 'ok', '{"adverts":4,"changed":0,"withoutRate":{"EUR":1,"JPY":1,"USD":1}}', NULL),
(6, 'eshop/image/generate-variants', 'catch-up', 'system', 'shop-1:20412', '0f908261-7cf1-4d1c-ae3e-2d1d9b34f316', 'cron.eshop.image.generatevariants', '4627aea4-dfd0-4759-9952-bf5dac61231f', '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.874', '2027-01-01 09:42:07.404', 'ok', '{"processed":2,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(7, 'host/long', 'schedule', 'system', 'shop-1:20412', NULL, NULL, NULL, '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.914', '2027-01-01 09:42:06.914', 'missed', NULL, 'missed'),
(8, 'eshop/order/expire', 'catch-up', 'system', 'shop-1:20412', '3f7820fb-1750-4e93-baa5-7a90a91234a3', 'cron.eshop.order.expire', 'e2a4f4df-9f00-40e2-a1de-962362344277', '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.915', '2027-01-01 09:42:06.959', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(9, 'eshop/product-import/run', 'catch-up', 'system', 'shop-1:20412', '7fa9e7a6-3666-4acb-ae66-b9305b96dadc', 'cron.eshop.productimport.run', '5d870344-fa20-46b5-9c65-af3c5f11dc48', '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.923', '2027-01-01 09:42:08.423', 'ok', '{"created":2,"updated":1,"unchanged":0,"rejected":1,"warnings":0,"files":[{"file":"20270101T065208Z-19b44f-price-list.csv","status":"done","created":2,"updated":1,"unchanged":0,"rejected":1,"warnings":0,"error":null,"startedAt":"2027-01-01T09:42:08.375Z","id":1}]}', NULL),
(10, 'host/paused', 'schedule', 'system', 'shop-1:20412', NULL, NULL, NULL, '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.937', '2027-01-01 09:42:06.937', 'missed', NULL, 'missed'),
(11, 'host/tick', 'catch-up', 'system', 'shop-1:20412', '679c99ee-b259-4b00-bb18-85768a4ba646', 'cron.host.tick', 'a06a4a10-df58-4f8a-b459-a6fcb0b34e92', '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.966', '2027-01-01 09:42:06.969', 'ok', '{}', NULL),
(12, 'payment/document/generate', 'catch-up', 'system', 'shop-1:20412', 'd800027b-1d18-4016-b27f-7643c042033c', 'cron.payment.document.generate', 'ff68657e-b7ce-4c8a-bdd8-89f70c6e578e', '2027-01-01 09:40:00.000', '2027-01-01 09:42:06.980', '2027-01-01 09:42:07.076', 'ok', '{"processed":2,"failed":0,"permanentErrors":1,"passedOver":0,"outOfTime":false}', NULL),
(13, 'bazaar/rate/update', 'admin', 'admin', 'shop-1:20412', '533ecb4a-7b0c-40a6-8e01-21404c2e8da1', 'cron.bazaar.rate.update', 'f4f20e4c-0087-4f9d-a3d9-38a900028fb7', NULL, '2027-01-01 09:42:08.437', '2027-01-01 09:42:08.457', 'ok', '{"date":"2000-01-03","rates":4,"list":"new"}', NULL),
(14, 'eshop/product-import/run', 'admin', 'admin', 'shop-1:20412', 'c42f437f-bcf2-4c4a-a6cf-e855ae4201b8', 'cron.eshop.productimport.run', 'a3347ec3-a95c-4bf0-9576-9e2986a92457', NULL, '2027-01-01 09:42:08.474', '2027-01-01 09:42:08.477', 'ok', '{"created":0,"updated":0,"unchanged":0,"rejected":0,"warnings":0,"files":[]}', NULL),
(15, 'eshop/feed/generate', 'admin', 'admin', 'shop-1:20412', '8c94e01f-0b4c-49e4-8b40-c65eef7dfa30', 'cron.eshop.feed.generate', '47457332-594f-466a-adf9-ad3b44304c95', NULL, '2027-01-01 09:42:08.488', '2027-01-01 09:42:08.521', 'ok', '{"heureka":{"items":4,"leftOut":1,"reasons":{"no image":{"count":1,"skus":["SUNDIAL"]}}},"google":{"items":4,"leftOut":1,"reasons":{"no image":{"count":1,"skus":["SUNDIAL"]}}}}', NULL),
(16, 'payment/schedule/run', 'admin', 'admin', 'shop-1:20412', 'b1196520-8ece-49df-b4dd-60fdcb3ef672', 'cron.payment.schedule.run', '33fb9688-46c3-4a5d-80ad-f518a47bef8f', NULL, '2027-01-01 09:42:08.538', '2027-01-01 09:42:08.576', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(17, 'system/account/purge', 'admin', 'admin', 'shop-1:20412', '3b7fed5b-5e18-4113-8724-de19f55920e8', 'cron.system.account.purge', 'c22a9978-23c7-4f16-ae0e-ab4ab01a0007', NULL, '2027-01-01 09:42:08.586', '2027-01-01 09:42:08.597', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(18, 'system/account/purge', 'admin', 'admin', 'shop-1:20412', NULL, NULL, NULL, NULL, '2027-01-01 09:42:08.611', '2027-01-01 09:42:08.611', 'skipped', NULL, 'ran_recently'),
(19, 'host/review', 'cli', 'system', 'shop-1:20412', '410e2e0b-aa3d-423f-8b48-c975b9d812f3', 'cron.host.review', '68b75c7c-5863-41f3-a956-41287a26ed6a', NULL, '2027-01-01 09:42:09.029', '2027-01-01 09:42:09.055', 'ok', '{"processed":0,"failed":2,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(20, 'bazaar/advert/notify-expiring', 'catch-up', 'system', 'shop-1:20412', '1e75b9e9-9385-49ed-bddd-cf80516cc532', 'cron.bazaar.advert.notifyexpiring', 'f8839f42-39d3-4848-be3a-845f85a5cc21', '2027-01-01 10:05:00.000', '2027-01-01 10:22:36.283', '2027-01-01 10:22:36.419', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(21, 'bazaar/advert/recount-prices', 'catch-up', 'system', 'shop-1:20412', '00613cfa-3efa-4341-b36b-64f699b87abb', 'cron.bazaar.advert.recountprices', 'a5de880d-cc7d-4361-941d-79d562e10011', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.305', '2027-01-01 10:22:36.329', 'ok', '{"adverts":4,"changed":0,"withoutRate":{}}', NULL),
(22, 'bazaar/company/notify-expiring', 'catch-up', 'system', 'shop-1:20412', 'b712b8c0-b446-4ce6-9547-50ec85622b2f', 'cron.bazaar.company.notifyexpiring', '2bfdad81-bd00-4c5c-b118-47b1c3459091', '2027-01-01 10:15:00.000', '2027-01-01 10:22:36.360', '2027-01-01 10:22:36.499', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(23, 'eshop/complaint/expire', 'catch-up', 'system', 'shop-1:20412', '7e6a3211-8807-490f-9e0e-a1565545d853', 'cron.eshop.complaint.expire', 'f6e11866-8fda-45e3-8cd7-5c114dfe250b', '2027-01-01 10:05:00.000', '2027-01-01 10:22:36.505', '2027-01-01 10:22:36.580', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(24, 'eshop/feed/generate', 'catch-up', 'system', 'shop-1:20412', '56185125-4f46-42e7-bca5-9564fd5ac5f1', 'cron.eshop.feed.generate', 'f00b3351-8ada-498d-a0d4-0eaf81f6b676', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.557', '2027-01-01 10:22:36.665', 'ok', '{"heureka":{"items":4,"leftOut":1,"reasons":{"no image":{"count":1,"skus":["SUNDIAL"]}}},"google":{"items":4,"leftOut":1,"reasons":{"no image":{"count":1,"skus":["SUNDIAL"]}}}}', NULL),
(25, 'eshop/order/expire', 'catch-up', 'system', 'shop-1:20412', 'ec02340d-ac70-4fce-889b-11370d758bf9', 'cron.eshop.order.expire', 'fe3d5814-572a-4450-8689-298217cb39c9', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.591', '2027-01-01 10:22:36.631', 'ok', '{"processed":0,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(26, 'eshop/product-import/run', 'catch-up', 'system', 'shop-1:20412', '0dacf366-29e4-49af-85fd-efc438fdfa2d', 'cron.eshop.productimport.run', '95b5c3ff-decf-47da-bc01-efa5ef0c4321', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.606', '2027-01-01 10:22:36.619', 'ok', '{"created":0,"updated":0,"unchanged":0,"rejected":0,"warnings":0,"files":[]}', NULL),
(27, 'host/paused', 'schedule', 'system', 'shop-1:20412', NULL, NULL, NULL, '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.641', '2027-01-01 10:22:36.641', 'missed', NULL, 'missed'),
(28, 'host/long', 'catch-up', 'system', 'shop-1:20412', '0aa2beea-2c34-43bc-ba28-863acd7ee4b6', 'cron.host.long', '3f4f0367-d7ad-49e5-993a-38a4f90a44a5', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.651', NULL, 'running', NULL, NULL),
(29, 'host/tick', 'catch-up', 'system', 'shop-1:20412', '2a7bef52-d8f7-4355-a1c1-f7b6608bcb59', 'cron.host.tick', 'b1b6a449-7767-4458-8436-51970ce636ae', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.706', '2027-01-01 10:22:36.707', 'ok', '{}', NULL),
(30, 'payment/document/catch-up', 'catch-up', 'system', 'shop-1:20412', 'a3a95f73-ae6c-41d7-9cd7-cbeb5c72790f', 'cron.payment.document.catchup', '48d18eb8-bd66-4c77-adfb-f02b16208a0d', '2027-01-01 10:17:00.000', '2027-01-01 10:22:36.707', '2027-01-01 10:22:36.812', 'ok', '{"processed":1,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(31, 'payment/document/generate', 'catch-up', 'system', 'shop-1:20412', '0b6aa821-f202-4621-972b-d2f22f611ddc', 'cron.payment.document.generate', 'd6cb84c6-fe59-424c-8f5d-17d7d1927be8', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.742', '2027-01-01 10:22:36.768', 'ok', '{"processed":0,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL),
(32, 'payment/gateway/probe-activation', 'catch-up', 'system', 'shop-1:20412', 'c3ba79e6-b9d3-42f0-b407-a715fbf63865', 'cron.payment.gateway.probeactivation', '7b6dceec-7126-4d30-97e6-9120c8cd7355', '2027-01-01 10:15:00.000', '2027-01-01 10:22:36.780', '2027-01-01 10:22:36.794', 'ok', '{"activated":["card"],"pending":{"instalments":"in review"}}', NULL),
(33, 'payment/schedule/run', 'catch-up', 'system', 'shop-1:20412', '142358e6-897d-4a4c-aecb-d99fbc203809', 'cron.payment.schedule.run', '638f83e9-abda-40d1-a4c9-706335199b12', '2027-01-01 10:07:00.000', '2027-01-01 10:22:36.796', '2027-01-01 10:22:36.805', 'ok', '{"processed":0,"failed":0,"permanentErrors":0,"passedOver":0,"outOfTime":false}', NULL);

CREATE TABLE `cms_cron_tasks` (
  `name` varchar(191) NOT NULL,
  `schedule` varchar(255) NOT NULL,
  `scheduled_since` datetime(3) NOT NULL,
  `claimed_for` datetime(3) NOT NULL,
  `last_success_at` datetime(3) DEFAULT NULL,
  `paused_at` datetime(3) DEFAULT NULL,
  `paused_by` varchar(191) DEFAULT NULL,
  `resumed_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_cron_tasks` (`name`, `schedule`, `scheduled_since`, `claimed_for`, `last_success_at`, `paused_at`, `paused_by`, `resumed_at`) VALUES
('bazaar/advert/notify-expiring', '5 * * * * UTC', '2027-01-01 09:32:06.756', '2027-01-01 10:05:00.000', '2027-01-01 10:22:36.461', NULL, NULL, NULL),
('bazaar/advert/recount-prices', '*/10 * * * * UTC', '2027-01-01 09:32:06.757', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.349', NULL, NULL, NULL),
('bazaar/company/notify-expiring', '15 * * * * UTC', '2027-01-01 09:32:06.757', '2027-01-01 10:15:00.000', '2027-01-01 10:22:36.527', NULL, NULL, NULL),
('bazaar/rate/update', '45 6,14,16 * * * Europe/Prague', '2027-01-01 09:32:06.757', '2027-01-01 09:32:06.757', '2027-01-01 09:42:08.457', NULL, NULL, NULL),
('eshop/complaint/expire', '5 * * * * UTC', '2027-01-01 09:32:06.758', '2027-01-01 10:05:00.000', '2027-01-01 10:22:36.598', NULL, NULL, NULL),
('eshop/feed/generate', '20 * * * * UTC', '2027-01-01 09:32:06.758', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.668', NULL, NULL, NULL),
('eshop/image/generate-variants', '40 * * * * UTC', '2027-01-01 09:32:06.758', '2027-01-01 09:40:00.000', '2027-01-01 09:42:07.406', NULL, NULL, NULL),
('eshop/order/expire', '*/10 * * * * UTC', '2027-01-01 09:32:06.758', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.644', NULL, NULL, NULL),
('eshop/product-import/run', '*/5 * * * * UTC', '2027-01-01 09:32:06.759', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.632', NULL, NULL, NULL),
('host/long', '*/10 * * * * UTC', '2027-01-01 09:32:06.759', '2027-01-01 10:20:00.000', NULL, NULL, NULL, '2027-01-01 09:42:09.220'),
('host/paused', '*/10 * * * * UTC', '2027-01-01 09:32:06.759', '2027-01-01 10:20:00.000', NULL, '2027-01-01 09:32:06.719', 'admin', NULL),
('host/review', '', '2027-01-01 06:52:06.142', '2027-01-01 06:52:06.142', '2027-01-01 09:42:09.055', NULL, NULL, NULL),
('host/tick', '*/10 * * * * UTC', '2027-01-01 09:32:06.759', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.716', NULL, NULL, NULL),
('payment/document/catch-up', '17 * * * * UTC', '2027-01-01 09:32:06.760', '2027-01-01 10:17:00.000', '2027-01-01 10:22:36.813', NULL, NULL, NULL),
('payment/document/generate', '*/5 * * * * UTC', '2027-01-01 09:32:06.760', '2027-01-01 10:20:00.000', '2027-01-01 10:22:36.775', NULL, NULL, NULL),
('payment/gateway/probe-activation', '*/15 * * * * UTC', '2027-01-01 09:32:06.760', '2027-01-01 10:15:00.000', '2027-01-01 10:22:36.798', NULL, NULL, NULL),
('payment/schedule/run', '7 * * * * UTC', '2027-01-01 09:32:06.760', '2027-01-01 10:07:00.000', '2027-01-01 10:22:36.806', NULL, NULL, NULL),
('system/account/purge', '30 3 * * * UTC', '2027-01-01 09:32:06.761', '2027-01-01 09:32:06.761', '2027-01-01 09:42:08.598', NULL, NULL, NULL),
('system/job/run', '', '2027-01-01 06:52:06.142', '2027-01-01 06:52:06.142', NULL, NULL, NULL, NULL),
('system/log/purge', '0 3 * * * UTC', '2027-01-01 09:32:06.761', '2027-01-01 09:32:06.761', NULL, NULL, NULL, NULL),
('system/notification/detach-orphans', '20 3 * * * UTC', '2027-01-01 09:32:06.761', '2027-01-01 09:32:06.761', NULL, NULL, NULL, NULL),
('system/temp/purge', '10 3 * * * UTC', '2027-01-01 09:32:06.761', '2027-01-01 09:32:06.761', NULL, NULL, NULL, NULL);

CREATE TABLE `cms_job_roots` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `signature` varchar(191) NOT NULL,
  `root_time` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_signature` (`signature`,`root_time`)
) ENGINE=InnoDB AUTO_INCREMENT=4 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_job_roots` (`id`, `signature`, `root_time`) VALUES
(1, 'bazaar.rates', '2027-01-01 09:42:08.448'),
(2, 'price list', '2020-01-01 00:00:00.000'),
(3, 'price list', '2020-01-02 00:00:00.000');

CREATE TABLE `cms_job_types` (
  `type` varchar(100) NOT NULL,
  `recent_starts` text DEFAULT NULL,
  `paused_at` datetime(3) DEFAULT NULL,
  `paused_by` varchar(191) DEFAULT NULL,
  PRIMARY KEY (`type`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_job_types` (`type`, `recent_starts`, `paused_at`, `paused_by`) VALUES
('bazaar.recount-prices', NULL, NULL, NULL),
('eshop.generate-image-variants', NULL, NULL, NULL),
('host.limited', '[[1798799616000,1]]', NULL, NULL),
('host.note', NULL, NULL, NULL),
('host.paused', NULL, '2027-01-01 09:42:09.211', 'admin'),
('payment.issue-invoice', NULL, NULL, NULL),
('system.mail-activation', NULL, NULL, NULL);

CREATE TABLE `cms_job_workers` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `instance` varchar(191) NOT NULL,
  `lock_name` char(36) NOT NULL,
  `types` mediumtext NOT NULL,
  `started_at` datetime(3) NOT NULL,
  `heartbeat_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_job_workers` (`id`, `instance`, `lock_name`, `types`, `started_at`, `heartbeat_at`) VALUES
(1, 'shop-1:20412', 'b49171d9-507b-4505-b4d3-9d8109486466', '["host.fast","host.limited","host.export"]', '2027-01-01 06:52:08.617', '2027-01-01 06:52:36.633');

CREATE TABLE `cms_jobs` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `type` varchar(100) NOT NULL,
  `owner` bigint(20) NOT NULL,
  `priority` smallint(6) NOT NULL,
  `lane` smallint(6) GENERATED ALWAYS AS (if(`owner` = 0,-`priority`,0)) STORED,
  `run_at` datetime(3) NOT NULL,
  `params` mediumtext NOT NULL,
  `dedupe_key` varchar(32) CHARACTER SET ascii COLLATE ascii_bin DEFAULT NULL,
  `twin_key` varchar(32) CHARACTER SET ascii COLLATE ascii_bin GENERATED ALWAYS AS (if(`owner` = 0,`dedupe_key`,NULL)) STORED,
  `concurrency_key` char(32) CHARACTER SET ascii COLLATE ascii_bin DEFAULT NULL,
  `root_signature` varchar(191) DEFAULT NULL,
  `root_time` datetime(3) DEFAULT NULL,
  `pushed_by` char(36) CHARACTER SET ascii COLLATE ascii_bin DEFAULT NULL,
  `created_at` datetime(3) NOT NULL,
  `claims` int(10) unsigned NOT NULL DEFAULT 0,
  `failures` int(10) unsigned NOT NULL DEFAULT 0,
  `crashes` int(10) unsigned NOT NULL DEFAULT 0,
  `error` varchar(1000) DEFAULT NULL,
  `checkpoint` mediumtext DEFAULT NULL,
  `progress` varchar(1000) DEFAULT NULL,
  `cancel_requested` tinyint(1) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`),
  KEY `by_queue` (`type`,`owner`,`lane`,`run_at`),
  KEY `by_twin` (`twin_key`)
) ENGINE=InnoDB AUTO_INCREMENT=34 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_jobs` (`id`, `type`, `owner`, `priority`, `run_at`, `params`, `dedupe_key`, `concurrency_key`, `root_signature`, `root_time`, `pushed_by`, `created_at`, `claims`, `failures`, `crashes`, `error`, `checkpoint`, `progress`, `cancel_requested`) VALUES
(5, 'payment.mail-invoice', 0, 0, '2027-01-01 09:42:07.049', '{"invoiceId":2}', NULL, NULL, NULL, NULL, 'd800027b-1d18-4016-b27f-7643c042033c', '2027-01-01 09:42:07.049', 0, 0, 0, NULL, NULL, NULL, 0),
(7, 'payment.mail-invoice', 0, 0, '2027-01-01 09:42:08.552', '{"invoiceId":3}', NULL, NULL, NULL, NULL, 'b1196520-8ece-49df-b4dd-60fdcb3ef672', '2027-01-01 09:42:08.552', 0, 0, 0, NULL, NULL, NULL, 0),
(8, 'payment.mail-invoice', 0, 0, '2027-01-01 09:42:08.560', '{"invoiceId":4}', NULL, NULL, NULL, NULL, 'b1196520-8ece-49df-b4dd-60fdcb3ef672', '2027-01-01 09:42:08.560', 0, 0, 0, NULL, NULL, NULL, 0),
(9, 'payment.mail-invoice', 0, 0, '2027-01-01 09:42:08.571', '{"invoiceId":5}', NULL, NULL, NULL, NULL, 'b1196520-8ece-49df-b4dd-60fdcb3ef672', '2027-01-01 09:42:08.571', 0, 0, 0, NULL, NULL, NULL, 0),
(11, 'host.note', -2, 0, '2027-01-01 09:42:09.086', '{"name":"hopeless"}', 'b617c11e2db58044fc217bc146f73958', NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.079', 1, 1, 0, 'Žádná taková položka.', NULL, NULL, 0),
(12, 'host.note', -1, 0, '2027-01-01 10:51:42.458', '{"name":"failing"}', 'a73c5a47e78858c4046ba73b5565371c', NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.079', 1, 1, 0, 'The service is down.', NULL, NULL, 0),
(13, 'host.note', -1, 0, '2027-01-01 11:42:09.095', '{"name":"delayed"}', '1537170184587661a7fd2bdca8be95cc', NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.095', 0, 0, 0, NULL, NULL, NULL, 0),
(14, 'host.note', -3, 0, '2027-01-01 09:42:09.096', '{"name":"cancelled"}', '0aed2272d46a148452c71ed7c89a9f36', NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.095', 0, 0, 0, NULL, NULL, NULL, 1),
(17, 'host.fast', -1, 0, '2117-01-01 21:42:09.163', '{"name":"delayed"}', NULL, NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.163', 0, 0, 0, NULL, NULL, NULL, 0),
(18, 'host.fast', -3, 0, '2027-01-01 09:42:09.169', '{"name":"cancelled"}', NULL, NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.168', 0, 0, 0, NULL, NULL, NULL, 1),
(20, 'host.paused', 0, 0, '2027-01-01 09:42:09.214', '{"name":"paused job"}', NULL, NULL, NULL, NULL, NULL, '2027-01-01 09:42:09.214', 0, 0, 0, NULL, NULL, NULL, 0),
(23, 'host.export', 1, 0, '2027-01-01 10:22:36.224', '{"name":"hanging export"}', NULL, NULL, NULL, NULL, NULL, '2027-01-01 10:22:36.224', 1, 0, 0, NULL, '{"page":3}', '{"done":3,"total":10}', 0),
(24, 'host.limited', 1, 0, '2027-01-01 10:22:36.226', '{"name":"hanging limited"}', NULL, 'f9c25f081e9e6be9e7cadf3b86069194', NULL, NULL, NULL, '2027-01-01 10:22:36.226', 1, 0, 0, NULL, NULL, NULL, 0),
(25, 'host.limited', 0, 0, '2027-01-01 10:22:36.226', '{"name":"hanging limited"}', NULL, 'f9c25f081e9e6be9e7cadf3b86069194', NULL, NULL, NULL, '2027-01-01 10:22:36.226', 0, 0, 0, NULL, NULL, NULL, 0),
(26, 'payment.mail-invoice', 0, 0, '2027-01-01 10:22:36.768', '{"invoiceId":6}', NULL, NULL, NULL, NULL, 'a3a95f73-ae6c-41d7-9cd7-cbeb5c72790f', '2027-01-01 10:22:36.768', 0, 0, 0, NULL, NULL, NULL, 0),
(27, 'payment.issue-invoice', 0, 0, '2027-01-01 10:22:36.892', '{"paymentId":5}', '9ab888b03a4da0b9eed6076832757efe', NULL, NULL, NULL, 'd9350095-024a-460c-a54f-61e3c1d486a8', '2027-01-01 10:22:36.892', 0, 0, 0, NULL, NULL, NULL, 0),
(28, 'host.note', 0, 0, '2027-01-01 10:22:36.910', '{"name":"twin"}', 'a6a78748edb04577b48f2bd43be8361a', NULL, NULL, NULL, NULL, '2027-01-01 10:22:36.910', 0, 0, 0, NULL, NULL, NULL, 0),
(29, 'host.note', 0, 0, '2027-01-01 10:22:36.910', '{"name":"twin"}', 'a6a78748edb04577b48f2bd43be8361a', NULL, NULL, NULL, NULL, '2027-01-01 10:22:36.910', 0, 0, 0, NULL, NULL, NULL, 0),
(30, 'host.note', 0, 5, '2027-01-01 10:22:36.911', '{"name":"urgent"}', '3f328a4cdd2bf85e0d079d45ea4ea993', NULL, NULL, NULL, NULL, '2027-01-01 10:22:36.911', 0, 0, 0, NULL, NULL, NULL, 0),
(31, 'host.fast', 0, 0, '2027-01-01 10:22:36.911', '{"name":"not relayed"}', NULL, NULL, NULL, NULL, NULL, '2027-01-01 10:22:36.911', 0, 0, 0, NULL, NULL, NULL, 0),
(32, 'host.note', 0, 0, '2027-01-01 10:22:36.912', '{"name":"older root"}', '58474f68378ca2e007632699397ff1e2', NULL, 'price list', '2020-01-01 00:00:00.000', NULL, '2027-01-01 10:22:36.912', 0, 0, 0, NULL, NULL, NULL, 0),
(33, 'host.note', 0, 0, '2027-01-01 10:22:36.913', '{"name":"newer root"}', '657ddcdf3928eb64301c604bd100c72f', NULL, 'price list', '2020-01-02 00:00:00.000', NULL, '2027-01-01 10:22:36.913', 0, 0, 0, NULL, NULL, NULL, 0);

CREATE TABLE `cms_notifications` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `type` varchar(64) NOT NULL,
  `message` text NOT NULL,
  `target_type` varchar(64) DEFAULT NULL,
  `target_id` varchar(191) DEFAULT NULL,
  `created_at` datetime(3) NOT NULL,
  `read_at` datetime(3) DEFAULT NULL,
  `webhook_state` varchar(10) DEFAULT NULL,
  `webhook_attempts` int(10) unsigned NOT NULL DEFAULT 0,
  `webhook_due_at` datetime(3) DEFAULT NULL,
  `webhook_error` varchar(100) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_webhook` (`webhook_state`,`webhook_due_at`),
  KEY `by_target` (`target_type`,`id`),
  KEY `by_read` (`read_at`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=16 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_notifications` (`id`, `type`, `message`, `target_type`, `target_id`, `created_at`, `read_at`, `webhook_state`, `webhook_attempts`, `webhook_due_at`, `webhook_error`) VALUES
(1, 'SAMPLE', 'A sample notification about a failure that is no longer in the ledger.', 'cron_failure', '0', '2027-01-01 06:52:06.430', '2027-01-01 09:42:09.073', NULL, 0, '2027-01-01 06:52:06.430', NULL),
(2, 'CRON_PERMANENT_ERROR', 'host.review: item 3 cannot be processed and waits for a person. Žádná taková položka.', 'cron_failure', '2', '2027-01-01 06:52:06.567', NULL, NULL, 0, '2027-01-01 06:52:06.567', NULL),
(3, 'CRON_PERMANENT_ERROR', 'host.review: item 4 cannot be processed and waits for a person. Žádná taková položka.', 'cron_failure', '3', '2027-01-01 06:52:06.592', NULL, NULL, 0, '2027-01-01 06:52:06.592', NULL),
(4, 'CRON_PERMANENT_ERROR', 'payment.document.generate: item 3 cannot be processed and waits for a person. Payment 3 is for order 999999999, which does not exist.', 'cron_failure', '7', '2027-01-01 09:42:07.068', NULL, NULL, 0, '2027-01-01 09:42:07.068', NULL),
(5, 'CRON_ITEM_FAILED', 'host.review: item 1 has failed 5 times in a row, and will be tried daily. The service is down.', 'cron_failure', '1', '2027-01-01 09:42:09.054', NULL, NULL, 0, '2027-01-01 09:42:09.054', NULL),
(6, 'JOB_ABANDONED', 'Job 11 (host.note) was abandoned. Žádná taková položka.', 'job', '11', '2027-01-01 09:42:09.087', NULL, NULL, 0, '2027-01-01 09:42:09.087', NULL),
(7, 'JOB_ABANDONED', 'Job 15 (host.fast) was abandoned. Žádná taková položka.', 'job', '15', '2027-01-01 09:42:09.131', NULL, NULL, 0, '2027-01-01 09:42:09.131', NULL),
(8, 'TASK_OVERDUE', 'bazaar/advert/recount-prices has had no success since 2027-01-01T09:42:06.881Z. Its schedule: Every 10 minutes (UTC). Nothing triggers it: are schedules on, or is the crontab installed?', 'task', 'bazaar/advert/recount-prices', '2027-01-01 10:22:36.202', NULL, NULL, 0, '2027-01-01 10:22:36.202', NULL),
(9, 'TASK_OVERDUE', 'eshop/order/expire has had no success since 2027-01-01T09:42:06.960Z. Its schedule: Every 10 minutes (UTC). Nothing triggers it: are schedules on, or is the crontab installed?', 'task', 'eshop/order/expire', '2027-01-01 10:22:36.211', NULL, NULL, 0, '2027-01-01 10:22:36.211', NULL),
(10, 'TASK_OVERDUE', 'eshop/product-import/run has had no success since 2027-01-01T09:42:08.477Z. Its schedule: Every 5 minutes (UTC). Nothing triggers it: are schedules on, or is the crontab installed?', 'task', 'eshop/product-import/run', '2027-01-01 10:22:36.221', NULL, NULL, 0, '2027-01-01 10:22:36.221', NULL),
(11, 'TASK_OVERDUE', 'host/long has never succeeded. Its schedule: Every 10 minutes (UTC). Its last run, at 2027-01-01T09:42:06.914Z: missed (missed).', 'task', 'host/long', '2027-01-01 10:22:36.228', NULL, NULL, 0, '2027-01-01 10:22:36.228', NULL),
(12, 'TASK_OVERDUE', 'host/tick has had no success since 2027-01-01T09:42:06.973Z. Its schedule: Every 10 minutes (UTC). Nothing triggers it: are schedules on, or is the crontab installed?', 'task', 'host/tick', '2027-01-01 10:22:36.234', NULL, NULL, 0, '2027-01-01 10:22:36.234', NULL),
(13, 'TASK_OVERDUE', 'payment/document/generate has had no success since 2027-01-01T09:42:07.076Z. Its schedule: Every 5 minutes (UTC). Nothing triggers it: are schedules on, or is the crontab installed?', 'task', 'payment/document/generate', '2027-01-01 10:22:36.248', NULL, NULL, 0, '2027-01-01 10:22:36.248', NULL),
(14, 'TASK_OVERDUE', 'payment/gateway/probe-activation has never succeeded. Its schedule: Every 15 minutes (UTC). Nothing triggers it: are schedules on, or is the crontab installed?', 'task', 'payment/gateway/probe-activation', '2027-01-01 10:22:36.265', NULL, NULL, 0, '2027-01-01 10:22:36.265', NULL),
(15, 'ESHOP_COMPLAINT_EXPIRED', 'Complaint 1 about order 3 was not settled in time. The buyer is still waiting.', NULL, NULL, '2027-01-01 10:22:36.555', NULL, NULL, 0, '2027-01-01 10:22:36.555', NULL);

CREATE TABLE `cms_queue_samples` (
  `type` varchar(100) NOT NULL,
  `minute` datetime(3) NOT NULL,
  `sampled_at` datetime(3) DEFAULT NULL,
  `counts` varchar(255) DEFAULT NULL,
  `depth` bigint(20) DEFAULT NULL,
  `delay_ms` bigint(20) DEFAULT NULL,
  `done` bigint(20) NOT NULL DEFAULT 0,
  `failed` bigint(20) NOT NULL DEFAULT 0,
  PRIMARY KEY (`type`,`minute`),
  KEY `by_minute` (`minute`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_queue_samples` (`type`, `minute`, `sampled_at`, `counts`, `depth`, `delay_ms`, `done`, `failed`) VALUES
('', '2027-01-01 10:22:00.000', '2027-01-01 10:22:36.208', NULL, 5, 2429095, 7, 4),
('bazaar.recount-prices', '2027-01-01 10:22:00.000', NULL, NULL, NULL, NULL, 2, 0),
('eshop.generate-image-variants', '2027-01-01 10:22:00.000', NULL, NULL, NULL, NULL, 1, 0),
('host.fast', '2027-01-01 10:22:00.000', '2027-01-01 10:22:36.208', '{"ready":0,"delayed":2,"running":0,"abandoned":1,"cancelled":1}', 0, 0, 0, 2),
('host.limited', '2027-01-01 10:22:00.000', NULL, NULL, NULL, NULL, 1, 0),
('host.note', '2027-01-01 10:22:00.000', '2027-01-01 10:22:36.208', '{"ready":0,"delayed":2,"running":0,"abandoned":1,"cancelled":1}', 0, 0, 0, 2),
('host.paused', '2027-01-01 10:22:00.000', '2027-01-01 10:22:36.208', '{"ready":1,"delayed":0,"running":0,"abandoned":0,"cancelled":0}', 1, 2426930, 0, 0),
('payment.issue-invoice', '2027-01-01 10:22:00.000', NULL, NULL, NULL, NULL, 1, 0),
('payment.mail-invoice', '2027-01-01 10:22:00.000', '2027-01-01 10:22:36.208', '{"ready":4,"delayed":0,"running":0,"abandoned":0,"cancelled":0}', 4, 2429095, 1, 0),
('system.mail-activation', '2027-01-01 10:22:00.000', NULL, NULL, NULL, NULL, 1, 0);

CREATE TABLE `cms_replica_marks` (
  `id` tinyint(4) NOT NULL,
  `mark` bigint(20) unsigned NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

CREATE TABLE `cms_system_cron_failures` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `queue` varchar(191) NOT NULL,
  `item_id` varchar(191) NOT NULL,
  `entity` varchar(191) DEFAULT NULL,
  `state` varchar(20) NOT NULL,
  `failures` int(10) unsigned NOT NULL,
  `error` varchar(1000) NOT NULL,
  `next_attempt_at` datetime(3) NOT NULL,
  `created_at` datetime(3) NOT NULL,
  `updated_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_item` (`queue`,`item_id`),
  KEY `by_state` (`queue`,`state`,`updated_at`)
) ENGINE=InnoDB AUTO_INCREMENT=10 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `cms_system_cron_failures` (`id`, `queue`, `item_id`, `entity`, `state`, `failures`, `error`, `next_attempt_at`, `created_at`, `updated_at`) VALUES
(1, 'host.review', '1', NULL, 'failing', 5, 'The service is down.', '2027-01-02 09:42:09.047', '2027-01-01 06:52:06.550', '2027-01-01 09:42:09.047'),
(2, 'host.review', '3', 'Advert', 'permanent', 1, 'Žádná taková položka.', '2027-01-01 06:53:06.564', '2027-01-01 06:52:06.564', '2027-01-01 06:52:06.564'),
(3, 'host.review', '4', 'Advert', 'restoring', 1, 'Žádná taková položka.', '2027-01-01 09:42:09.064', '2027-01-01 06:52:06.588', '2027-01-01 09:42:09.064'),
(7, 'payment.document.generate', '3', 'Payment', 'permanent', 1, 'Payment 3 is for order 999999999, which does not exist.', '2027-01-01 09:43:07.066', '2027-01-01 09:42:07.066', '2027-01-01 09:42:07.066'),
(9, 'host.review', '2', NULL, 'failing', 1, 'The service is down.', '2027-01-01 09:43:09.051', '2027-01-01 09:42:09.051', '2027-01-01 09:42:09.051');

CREATE TABLE `eshop_catalogue_lock` (
  `id` tinyint(4) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_catalogue_lock` (`id`) VALUES
(1);

CREATE TABLE `eshop_complaints` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `order_id` int(11) NOT NULL,
  `status` varchar(16) NOT NULL DEFAULT 'open',
  `reason` text NOT NULL,
  `due_at` datetime(3) NOT NULL,
  `created_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_status` (`status`,`due_at`),
  KEY `order_id` (`order_id`),
  CONSTRAINT `eshop_complaints_ibfk_1` FOREIGN KEY (`order_id`) REFERENCES `eshop_orders` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_complaints` (`id`, `order_id`, `status`, `reason`, `due_at`, `created_at`) VALUES
(1, 3, 'expired', 'Hodiny se zpožďují.', '2026-12-31 06:52:06.206', '2027-01-01 06:52:06.208'),
(2, 3, 'open', 'Chybí háček na zavěšení.', '2027-01-31 23:59:59.999', '2027-01-01 06:52:06.214');

CREATE TABLE `eshop_feeds` (
  `name` varchar(32) NOT NULL,
  `items` int(11) NOT NULL,
  `left_out` int(11) NOT NULL,
  `generated_at` datetime(3) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_feeds` (`name`, `items`, `left_out`, `generated_at`) VALUES
('google', 4, 1, '2027-01-01 10:22:36.660'),
('heureka', 4, 1, '2027-01-01 10:22:36.642');

CREATE TABLE `eshop_import_problems` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `import_id` int(11) NOT NULL,
  `kind` varchar(16) NOT NULL,
  `line` int(11) NOT NULL,
  `reason` text NOT NULL,
  `record` mediumtext NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_import` (`import_id`),
  CONSTRAINT `eshop_import_problems_ibfk_1` FOREIGN KEY (`import_id`) REFERENCES `eshop_imports` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_import_problems` (`id`, `import_id`, `kind`, `line`, `reason`, `record`) VALUES
(1, 1, 'rejected', 7, 'The price "1.299" is ambiguous: it could mean 1299 or 1.299. Write it with two decimals, or with no separator.', '{"sku":"ALARM","name":"Budík","price":"1.299","stock":"8","category":"Bydlení | Hodiny","url":"https://shop.example.com/alarm","imageUrl":"https://shop.example.com/alarm.jpg"}');

CREATE TABLE `eshop_import_skus` (
  `import_id` int(11) NOT NULL,
  `sku` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `line` int(11) NOT NULL,
  PRIMARY KEY (`import_id`,`sku`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE `eshop_imports` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `file` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `status` varchar(16) NOT NULL,
  `created` int(11) NOT NULL,
  `updated` int(11) NOT NULL,
  `unchanged` int(11) NOT NULL,
  `rejected` int(11) NOT NULL,
  `warnings` int(11) NOT NULL,
  `error` text DEFAULT NULL,
  `started_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_file` (`file`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_imports` (`id`, `file`, `status`, `created`, `updated`, `unchanged`, `rejected`, `warnings`, `error`, `started_at`) VALUES
(1, '20270101T065208Z-19b44f-price-list.csv', 'done', 2, 1, 0, 1, 0, NULL, '2027-01-01 09:42:08.375');

CREATE TABLE `eshop_order_lines` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `order_id` int(11) NOT NULL,
  `variant_id` int(11) DEFAULT NULL,
  `name` varchar(500) NOT NULL,
  `quantity` int(11) NOT NULL,
  `unit_price` decimal(14,2) NOT NULL,
  `vat_rate` tinyint(4) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `order_id` (`order_id`),
  KEY `variant_id` (`variant_id`),
  CONSTRAINT `eshop_order_lines_ibfk_1` FOREIGN KEY (`order_id`) REFERENCES `eshop_orders` (`id`) ON DELETE CASCADE,
  CONSTRAINT `eshop_order_lines_ibfk_2` FOREIGN KEY (`variant_id`) REFERENCES `eshop_product_variants` (`id`) ON DELETE SET NULL
) ENGINE=InnoDB AUTO_INCREMENT=15 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_order_lines` (`id`, `order_id`, `variant_id`, `name`, `quantity`, `unit_price`, `vat_rate`) VALUES
(1, 1, 1, 'Nástěnné hodiny, dub', 2, '1299.90', 21),
(2, 1, NULL, 'Doprava', 1, '99.00', 21),
(3, 2, 3, 'Přesýpací hodiny', 2, '349.00', 21),
(4, 2, NULL, 'Doprava', 1, '99.00', 21),
(5, 3, 2, 'Nástěnné hodiny, jasan', 2, '1349.00', 21),
(6, 3, NULL, 'Doprava', 1, '99.00', 21),
(7, 4, NULL, 'Čajová konvice Řeřicha', 1, '1210.00', 21),
(8, 4, NULL, 'Šípkový čaj, 100 g', 3, '89.90', 12),
(9, 5, NULL, 'Čajová konvice Řeřicha', 1, '1210.00', 21),
(10, 5, NULL, 'Šípkový čaj, 100 g', 3, '89.90', 12),
(11, 6, NULL, 'Čajová konvice Řeřicha', 1, '1210.00', 21),
(12, 6, NULL, 'Šípkový čaj, 100 g', 3, '89.90', 12),
(13, 7, 4, 'Kukačkové hodiny', 1, '4990.00', 21),
(14, 8, 4, 'Kukačkové hodiny', 1, '4990.00', 21);

CREATE TABLE `eshop_orders` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `status` varchar(16) NOT NULL DEFAULT 'unpaid',
  `buyer_name` varchar(255) NOT NULL,
  `buyer_address` varchar(500) NOT NULL,
  `buyer_email` varchar(254) NOT NULL,
  `buyer_company_id` varchar(32) DEFAULT NULL,
  `buyer_vat_id` varchar(32) DEFAULT NULL,
  `total` decimal(14,2) NOT NULL,
  `due_at` datetime(3) NOT NULL,
  `created_at` datetime(3) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_status` (`status`,`due_at`)
) ENGINE=InnoDB AUTO_INCREMENT=9 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_orders` (`id`, `status`, `buyer_name`, `buyer_address`, `buyer_email`, `buyer_company_id`, `buyer_vat_id`, `total`, `due_at`, `created_at`) VALUES
(1, 'cancelled', 'Ukázková kavárna s.r.o.', 'Vzorová 1, 100 00 Příkladov', 'kavarna@example.com', NULL, NULL, '2698.80', '2026-12-30 06:52:06.166', '2027-01-01 06:52:06.171'),
(2, 'unpaid', 'Ukázková kavárna s.r.o.', 'Vzorová 1, 100 00 Příkladov', 'kavarna@example.com', NULL, NULL, '797.00', '2027-01-06 06:52:06.184', '2027-01-01 06:52:06.186'),
(3, 'unpaid', 'Ukázková kavárna s.r.o.', 'Vzorová 1, 100 00 Příkladov', 'kavarna@example.com', NULL, NULL, '2797.00', '2027-01-08 06:52:06.196', '2027-01-01 06:52:06.198'),
(4, 'paid', 'Smyšlená čajovna s.r.o.', 'Zkušební 2\n100 00 Vzorov', 'cajovna@example.com', NULL, NULL, '1479.70', '2027-01-01 06:52:06.380', '2027-01-01 06:52:06.380'),
(5, 'paid', 'Smyšlená čajovna s.r.o.', 'Zkušební 2\n100 00 Vzorov', 'cajovna@example.com', NULL, NULL, '1479.70', '2027-01-01 06:52:06.406', '2027-01-01 06:52:06.406'),
(6, 'paid', 'Smyšlená čajovna s.r.o.', 'Zkušební 2\n100 00 Vzorov', 'cajovna@example.com', NULL, NULL, '1479.70', '2027-01-01 06:52:06.410', '2027-01-01 06:52:06.410'),
(7, 'paid', 'Vzorová škola', 'Školní 3, Vzorov', 'skola@example.com', NULL, NULL, '4990.00', '2027-01-08 10:22:36.845', '2027-01-01 10:22:36.845'),
(8, 'unpaid', 'Vzorová škola', 'Školní 3, Vzorov', 'skola@example.com', NULL, NULL, '4990.00', '2027-01-08 10:22:36.899', '2027-01-01 10:22:36.899');

CREATE TABLE `eshop_product_images` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `product_id` int(11) NOT NULL,
  `digest` char(64) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
  `width` int(11) NOT NULL,
  `height` int(11) NOT NULL,
  `has_variants` tinyint(1) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_content` (`product_id`,`digest`),
  KEY `by_state` (`has_variants`),
  CONSTRAINT `eshop_product_images_ibfk_1` FOREIGN KEY (`product_id`) REFERENCES `eshop_products` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_product_images` (`id`, `product_id`, `digest`, `width`, `height`, `has_variants`) VALUES
(1, 1, 'eeceaf44d83232d4a6b4d7194cba214ac97bc65d24e5e7ce4433de6b3957bd99', 2000, 1500, 1),
(2, 1, 'adcc12a13408b34aa6d6fd059c4b3f78ecb0e5e8c7a1e60106075e6ab4aa55c7', 2000, 1500, 1);

CREATE TABLE `eshop_product_variants` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `product_id` int(11) NOT NULL,
  `sku` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `name` varchar(500) NOT NULL,
  `price` decimal(14,2) NOT NULL,
  `vat_rate` tinyint(4) NOT NULL DEFAULT 21,
  `stock` int(11) DEFAULT NULL,
  `published` tinyint(1) NOT NULL DEFAULT 1,
  `description` mediumtext DEFAULT NULL,
  `brand` varchar(255) DEFAULT NULL,
  `category` varchar(1000) DEFAULT NULL,
  `ean` varchar(14) DEFAULT NULL,
  `url` varchar(2000) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL,
  `image_url` varchar(2000) DEFAULT NULL,
  `delivery_date` varchar(10) DEFAULT NULL,
  `params` mediumtext DEFAULT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_sku` (`sku`),
  KEY `by_url` (`url`(300)),
  KEY `product_id` (`product_id`),
  CONSTRAINT `eshop_product_variants_ibfk_1` FOREIGN KEY (`product_id`) REFERENCES `eshop_products` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=6 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_product_variants` (`id`, `product_id`, `sku`, `name`, `price`, `vat_rate`, `stock`, `published`, `description`, `brand`, `category`, `ean`, `url`, `image_url`, `delivery_date`, `params`) VALUES
(1, 1, 'CLOCK-OAK', 'Nástěnné hodiny, dub', '1299.90', 21, 20, 1, NULL, 'Příklad', 'Bydlení | Hodiny', '2000000000015', 'https://shop.example.com/clock-oak', 'https://shop.example.com/clock-oak.jpg', NULL, NULL),
(2, 1, 'CLOCK-ASH', 'Nástěnné hodiny, jasan', '1349.00', 21, 18, 1, NULL, 'Příklad', 'Bydlení | Hodiny', NULL, 'https://shop.example.com/clock-ash', 'https://shop.example.com/clock-ash.jpg', NULL, NULL),
(3, 2, 'HOURGLASS', 'Přesýpací hodiny', '329.00', 21, 20, 1, NULL, 'Příklad', 'Bydlení | Hodiny', NULL, 'https://shop.example.com/hourglass', 'https://shop.example.com/hourglass.jpg', NULL, NULL),
(4, 3, 'CUCKOO', 'Kukačkové hodiny', '4990.00', 21, 1, 1, NULL, NULL, 'Bydlení | Hodiny', NULL, 'https://shop.example.com/cuckoo', 'https://shop.example.com/cuckoo.jpg', NULL, NULL),
(5, 4, 'SUNDIAL', 'Sluneční hodiny', '2450.00', 21, 0, 1, NULL, NULL, 'Zahrada | Dekorace', NULL, 'https://shop.example.com/sundial', NULL, NULL, NULL);

CREATE TABLE `eshop_products` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `code` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `name` varchar(500) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_code` (`code`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb4;
INSERT INTO `eshop_products` (`id`, `code`, `name`) VALUES
(1, 'wall-clock', 'Nástěnné hodiny, dub'),
(2, 'HOURGLASS', 'Přesýpací hodiny'),
(3, 'CUCKOO', 'Kukačkové hodiny'),
(4, 'SUNDIAL', 'Sluneční hodiny');

CREATE TABLE `migrations` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `timestamp` bigint(20) NOT NULL,
  `name` varchar(255) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb4;
INSERT INTO `migrations` (`id`, `timestamp`, `name`) VALUES
(1, 1790000000000, 'CreateEshop1790000000000'),
(2, 1790000002000, 'CreatePayment1790000002000'),
(3, 1790000003000, 'CreateSystem1790000003000'),
(4, 1790000200000, 'CreateBazaar1790000200000');

CREATE TABLE `payment_invoice_counters` (
  `year` smallint(6) NOT NULL,
  `last_number` int(11) NOT NULL,
  PRIMARY KEY (`year`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `payment_invoice_counters` (`year`, `last_number`) VALUES
(2027, 6);

CREATE TABLE `payment_invoices` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `number` varchar(16) NOT NULL,
  `payment_id` int(11) DEFAULT NULL,
  `order_id` int(11) DEFAULT NULL,
  `schedule_id` int(11) DEFAULT NULL,
  `period_from` date DEFAULT NULL,
  `issued_on` date NOT NULL,
  `tax_date` date NOT NULL,
  `due_on` date DEFAULT NULL,
  `subject` varchar(255) NOT NULL,
  `supplier` text NOT NULL,
  `customer` text NOT NULL,
  `lines` mediumtext NOT NULL,
  `vat_subtotals` text NOT NULL,
  `total` decimal(14,2) NOT NULL,
  `mailed_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_number` (`number`),
  UNIQUE KEY `by_payment` (`payment_id`),
  UNIQUE KEY `by_period` (`schedule_id`,`period_from`),
  KEY `by_order` (`order_id`,`total`),
  CONSTRAINT `payment_invoices_ibfk_1` FOREIGN KEY (`payment_id`) REFERENCES `payment_payments` (`id`),
  CONSTRAINT `payment_invoices_ibfk_2` FOREIGN KEY (`schedule_id`) REFERENCES `payment_schedules` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=7 DEFAULT CHARSET=utf8mb4;
INSERT INTO `payment_invoices` (`id`, `number`, `payment_id`, `order_id`, `schedule_id`, `period_from`, `issued_on`, `tax_date`, `due_on`, `subject`, `supplier`, `customer`, `lines`, `vat_subtotals`, `total`, `mailed_at`) VALUES
(1, '2027-000001', 1, 4, NULL, NULL, '2027-01-01', '2027-01-01', NULL, 'Objednávka č. 4', '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}', '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com","companyId":null,"vatId":null}', '[{"name":"Čajová konvice Řeřicha","quantity":1,"unitPrice":"1210.00","netUnitPrice":"1000.00","vatRate":21,"total":"1210.00"},{"name":"Šípkový čaj, 100 g","quantity":3,"unitPrice":"89.90","netUnitPrice":"80.27","vatRate":12,"total":"269.70"}]', '[{"vatRate":21,"base":"1000.00","vat":"210.00","total":"1210.00"},{"vatRate":12,"base":"240.80","vat":"28.90","total":"269.70"}]', '1479.70', '2027-01-01 09:42:09.024'),
(2, '2027-000002', 2, 5, NULL, NULL, '2027-01-01', '2027-01-01', NULL, 'Objednávka č. 5', '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}', '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com","companyId":null,"vatId":null}', '[{"name":"Čajová konvice Řeřicha","quantity":1,"unitPrice":"1210.00","netUnitPrice":"1000.00","vatRate":21,"total":"1210.00"},{"name":"Šípkový čaj, 100 g","quantity":3,"unitPrice":"89.90","netUnitPrice":"80.27","vatRate":12,"total":"269.70"}]', '[{"vatRate":21,"base":"1000.00","vat":"210.00","total":"1210.00"},{"vatRate":12,"base":"240.80","vat":"28.90","total":"269.70"}]', '1479.70', NULL),
(3, '2027-000003', NULL, NULL, 1, '2026-11-01', '2027-01-01', '2026-11-01', '2027-01-15', 'Období 1. 11. 2026 – 30. 11. 2026', '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}', '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com"}', '[{"name":"Měsíční předplatné čajů","quantity":1,"unitPrice":"560.00","netUnitPrice":"500.00","vatRate":12,"total":"560.00"}]', '[{"vatRate":12,"base":"500.00","vat":"60.00","total":"560.00"}]', '560.00', NULL),
(4, '2027-000004', NULL, NULL, 1, '2026-12-01', '2027-01-01', '2026-12-01', '2027-01-15', 'Období 1. 12. 2026 – 31. 12. 2026', '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}', '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com"}', '[{"name":"Měsíční předplatné čajů","quantity":1,"unitPrice":"560.00","netUnitPrice":"500.00","vatRate":12,"total":"560.00"}]', '[{"vatRate":12,"base":"500.00","vat":"60.00","total":"560.00"}]', '560.00', NULL),
(5, '2027-000005', NULL, NULL, 1, '2027-01-01', '2027-01-01', '2027-01-01', '2027-01-15', 'Období 1. 1. 2027 – 31. 1. 2027', '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}', '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com"}', '[{"name":"Měsíční předplatné čajů","quantity":1,"unitPrice":"560.00","netUnitPrice":"500.00","vatRate":12,"total":"560.00"}]', '[{"vatRate":12,"base":"500.00","vat":"60.00","total":"560.00"}]', '560.00', NULL),
(6, '2027-000006', 4, 6, NULL, NULL, '2027-01-01', '2027-01-01', NULL, 'Objednávka č. 6', '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}', '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com","companyId":null,"vatId":null}', '[{"name":"Čajová konvice Řeřicha","quantity":1,"unitPrice":"1210.00","netUnitPrice":"1000.00","vatRate":21,"total":"1210.00"},{"name":"Šípkový čaj, 100 g","quantity":3,"unitPrice":"89.90","netUnitPrice":"80.27","vatRate":12,"total":"269.70"}]', '[{"vatRate":21,"base":"1000.00","vat":"210.00","total":"1210.00"},{"vatRate":12,"base":"240.80","vat":"28.90","total":"269.70"}]', '1479.70', NULL);

CREATE TABLE `payment_methods` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `code` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `name` varchar(255) NOT NULL,
  `status` varchar(16) NOT NULL DEFAULT 'pending',
  `activated_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_code` (`code`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `payment_methods` (`id`, `code`, `name`, `status`, `activated_at`) VALUES
(1, 'card', 'Platební karta', 'active', '2027-01-01 10:22:36.791'),
(2, 'instalments', 'Na splátky', 'pending', NULL);

CREATE TABLE `payment_payments` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `provider` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `provider_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `order_id` int(11) NOT NULL,
  `amount` decimal(14,2) NOT NULL,
  `paid_at` datetime(3) NOT NULL,
  `is_stray` tinyint(1) NOT NULL DEFAULT 0,
  `invoicing` varchar(16) NOT NULL DEFAULT 'due',
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_provider_id` (`provider`,`provider_id`),
  KEY `by_order` (`order_id`),
  KEY `by_invoicing` (`invoicing`)
) ENGINE=InnoDB AUTO_INCREMENT=6 DEFAULT CHARSET=utf8mb4;
INSERT INTO `payment_payments` (`id`, `provider`, `provider_id`, `order_id`, `amount`, `paid_at`, `is_stray`, `invoicing`) VALUES
(1, 'sample', 'by-job', 4, '1479.70', '2027-01-01 06:52:06.384', 0, 'issued'),
(2, 'sample', 'by-task', 5, '1479.70', '2027-01-01 06:52:06.406', 0, 'issued'),
(3, 'sample', 'no-order', 999999999, '1479.70', '2027-01-01 06:52:06.406', 0, 'dismissed'),
(4, 'catch-up', '6.1', 6, '1479.70', '2027-01-01 06:52:06.410', 0, 'issued'),
(5, 'bank', 'waiting', 7, '4990.00', '2027-01-01 10:22:36.870', 0, 'due');

CREATE TABLE `payment_schedules` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `customer` text NOT NULL,
  `supplies` mediumtext NOT NULL,
  `every_period` varchar(16) NOT NULL,
  `starts_on` date NOT NULL,
  `ends_on` date DEFAULT NULL,
  `due_days` smallint(6) NOT NULL,
  `issued_periods` int(11) NOT NULL DEFAULT 0,
  `next_on` date DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_next_on` (`next_on`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `payment_schedules` (`id`, `customer`, `supplies`, `every_period`, `starts_on`, `ends_on`, `due_days`, `issued_periods`, `next_on`) VALUES
(1, '{"name":"Smyšlená čajovna s.r.o.","address":"Zkušební 2\\n100 00 Vzorov","email":"cajovna@example.com"}', '[{"name":"Měsíční předplatné čajů","quantity":1,"unitPrice":"560.00","vatRate":12}]', 'month', '2026-11-01', NULL, 14, 3, '2027-02-01');

CREATE TABLE `payment_supplier` (
  `id` tinyint(4) NOT NULL,
  `party` text NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `payment_supplier` (`id`, `party`) VALUES
(1, '{"name":"Ukázkový obchod s.r.o.","address":"Příkladná 1\\n100 00 Vzorov","companyId":"00000000","vatId":"CZ00000000","bankAccount":"0000000000/0000"}');

CREATE TABLE `system_accounts` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `email` varchar(254) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `name` varchar(255) NOT NULL,
  `status` varchar(16) NOT NULL,
  `activation_key` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL,
  `created_at` datetime(3) NOT NULL,
  `cancelled_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_email` (`email`),
  UNIQUE KEY `by_activation_key` (`activation_key`),
  KEY `by_cancelled_at` (`cancelled_at`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `system_accounts` (`id`, `email`, `name`, `status`, `activation_key`, `created_at`, `cancelled_at`) VALUES
(1, 'knihkupectvi@example.com', 'Vzorové knihkupectví s.r.o.', 'pending', '7ffa90a8913cedeecd588532d4f72b5e39344a170a1e6617', '2027-01-01 06:52:06.424', NULL);
